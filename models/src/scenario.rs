//! The settings of a whole scenario.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::language::{Date, Named, Span};
use crate::model::with_models;
use crate::monitor::Objective;

macro_rules! define_scenario {
    ($($folder:ident::$model:ident $(($ticket:ident))? { $($kind:ident: $settings:ident),* },)*) => {
        /// The keys at the top of a scenario.
        #[derive(Clone, Debug, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct Scenario {
            /// The heading of the report. Default: the name of the file.
            pub title: Option<String>,
            /// How long to simulate. Default: until the work is done.
            pub duration: Option<Span>,
            /// Time at the start that is left out of performance figures. Counts and the bill include it. `"auto"`
            /// finds it from trial runs.
            pub warmup: Option<Span>,
            /// The date and time at which the run starts, for daily and weekly shapes and for the report. Default: the
            /// date at which a series is first read, or else a Monday at midnight.
            pub start: Option<Date>,
            /// The root of all random draws. Default: 1.
            pub seed: Option<u64>,
            /// The width of each point in plots over time. It changes no metric. Default: a round length that gives up
            /// to 240 points.
            pub plot_interval: Option<Span>,
            /// The most requests that one service, or jobs that one set, may have under way; four times as many in all.
            /// More are rejected as `overload`, so that an overloaded system cannot exhaust memory. Default: 1000000.
            pub max_in_flight: Option<u32>,
            /// Multiplies every rate of arrival and number of users. Traces and stated counts stay as they are.
            /// Default: `"1x"`.
            pub demand_scale: Option<crate::language::Factor>,
            /// Simulates requests only in windows, carries what they do through the rest of the run, and states the
            /// error. It is for runs of too many requests to simulate. Default: `false`.
            pub sampling: Option<crate::sampling::Sampling>,
            /// What holds for the whole network.
            #[serde(default)]
            pub network: crate::network::NetworkWide,
            /// What holds for the whole bill.
            #[serde(default)]
            pub billing: crate::finance::Billing,
            /// How many times to run, on different seeds, to give each metric a 95% interval; or a precision to reach.
            /// Default: 1, and 10 for `cirrosim compare`.
            pub replications: Option<crate::questions::Replications>,
            /// What `cirrosim sweep` varies.
            pub sweep: Option<crate::questions::Sweep>,
            /// What the run is for.
            #[serde(skip)]
            pub purpose: crate::questions::Purpose,
            /// What `cirrosim plan` searches.
            pub plan: Option<crate::questions::Plan>,
            /// What `cirrosim plan` says of headroom and growth.
            pub capacity: Option<crate::questions::Capacity>,
            $($(
                #[serde(default)]
                #[allow(missing_docs, reason = "the type of its tables describes a kind")]
                pub $kind: Named<crate::$folder::$settings>,
            )*)*
            /// What must hold, by the path of a metric: `"traffic.users.latency.p99" = "< 100ms"`.
            #[serde(default)]
            pub objectives: Named<Objective>,
        }

        impl Scenario {
            /// The kind and name of each table.
            pub(crate) fn tables(&self) -> impl Iterator<Item = (&'static str, &str)> {
                std::iter::empty()$($(.chain(self.$kind.keys().map(|name| (stringify!($kind), name.as_str()))))*)*
            }
        }
    };
}

with_models!(define_scenario);
