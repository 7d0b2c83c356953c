//! What a model is, and the list of them.

use crate::compute::VmId;
use crate::monitor::{Cause, Report};
use crate::services::{Offer, ReplicaId};
use crate::setup::Setup;
use crate::world::World;

/// Hands the list of models to another macro. Each line gives a model's folder, its state and the kinds of table it
/// reads. A model may use what the models above it have built.
///
/// A model that waits for a CPU, a link or a call names its ticket in parentheses. Its function `told` gets that back
/// when the work has ended, with the cause if it failed.
macro_rules! with_models {
    ($use_them:ident) => {
        $use_them! {
            policies::Policies { policy: OwnPolicy },
            quotas::Quotas { project: Project },
            compute::Compute(VmId) { datacenter: Datacenter, cloud: Cloud, vms: Vms },
            network::Network { location: Location, link: Link },
            storage::Storage(Ticket) { bucket: Bucket, disk: Disk, file_share: FileShare, encryption_key: EncryptionKey },
            services::Services(FrameId) { service: Service },
            functions::Functions { function: Function },
            cluster::Clusters(Ticket) { cluster: Cluster, pods: Pods, image: Image },
            databases::Databases(Ticket) { database: Database, api: Api },
            messaging::Messaging(Ticket) { topic: Topic, subscription: Subscription, kafka: Kafka },
            warehouse::Warehouses(Ticket) { warehouse: Warehouse },
            traffic::Clients { traffic: Traffic },
            streaming::Streaming(Ticket) { stream: Stream },
            jobs::Batch(JobId) { jobs: Jobs },
            transfers::Bulk { transfers: Transfers },
            workflows::Workflows(Ticket) { workflow: Workflow, data_cluster: DataCluster, dataset: Dataset },
            scaling::Scalers(Event) {},
            faults::Faults { fault: Fault },
            recovery::Recoveries { recovery: Recovery },
            hybrid::Boundaries { boundary: Boundary, residency: Residency },
            finance::Finance { budget: Budget, commitment: Commitment, contract: Contract },
            sampling::Samples {},
        }
    };
}
pub(crate) use with_models;

/// The state and behavior of one part of the world. The state is a field of [`World`], named after its folder.
pub(crate) trait Model: Default {
    /// What the model schedules for itself.
    type Event: Copy;

    /// Its tables that steps and traffic can call. It is asked before the model is built, and reports no mistakes.
    fn offers(_scenario: &crate::Scenario) -> Vec<Offer> {
        Vec::new()
    }

    /// Reads the model's settings, reports mistakes in them, and declares its metrics and plots. It must be quick
    /// even for a large world, and must cope with the mistakes that other models have found.
    fn build(world: &mut World, setup: &mut Setup);

    /// Sets things going at time zero, in a world with no mistakes.
    fn start(_world: &mut World) {}

    fn handle(world: &mut World, event: Self::Event);

    /// Hears of something that another model did.
    fn hear(_world: &mut World, _signal: Signal) {}

    /// Whether work is under way or still to come. A run without a duration ends when no model has any.
    fn has_work(&self) -> bool {
        false
    }

    /// Brings the model's figures up to date, because they are about to be read.
    fn publish(_world: &mut World) {}

    /// Accounts for what is unfinished at the end of the run.
    fn close(_world: &mut World) {}

    /// Adds the model's tables, charts and sentences to the results.
    fn report(world: &World, report: &mut Report);
}

/// News from one model to all.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Signal {
    /// A VM has begun to take work.
    VmReady(VmId),
    /// A VM takes no more work, and stops when it has finished what it has.
    VmLeaving(VmId),
    /// A VM is about to stop without warning. Whoever has work or a hold on it must end that now.
    VmLost(VmId, Cause),
    /// A VM has stopped, for whatever reason.
    VmStopped(VmId),
    /// A VM goes on running, but nothing can reach it.
    VmCutOff(VmId),
    VmRejoined(VmId),
    /// A container or a function's instance has finished its work, or been killed.
    ReplicaStopped(ReplicaId),
    /// A container has as many requests as it was to be watched for.
    ReplicaCrowded(ReplicaId),
}
