//! The `network`, `location` and `link` tables, and the `network` of a site.

use schemars::JsonSchema;
use serde::Deserialize;

pub use crate::catalog::Provider;
use crate::language::{
    Amount, Bandwidth, Named, Names, Number, OrTable, Price, PricePerByte, Size, Span, TimeZone, Weight,
};
use crate::policies::Choice;

pub(super) const MOST_PORTS: u32 = 512;

/// What holds for the whole network.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "network")]
pub struct NetworkWide {
    /// Round trips between places, or between regions: `rtt.paris.us = "85ms"`. One direction serves for both.
    #[serde(default)]
    pub rtt: Named<Named<Span>>,
    /// A wide-area network that places are joined to.
    pub backbone: Option<Graph>,
    /// The most that one flow can have in flight, which limits it to this much for each round trip. Default: `"4MiB"`.
    pub tcp_window: Option<Size>,
    /// Requests and responses up to this size are timed by a short cut. Larger ones are flows. Default: `"64KiB"`.
    pub small_message: Option<Size>,
}

/// The network inside a site. Each zone of a datacenter has a fabric of its own; a cloud's never blocks.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "site network")]
pub struct SiteNetwork {
    /// The shape of the fabric. Default: `"graph"` if there is a `graph`, `"tree"` if there are racks, and otherwise
    /// `"star"`.
    pub topology: Option<Topology>,
    /// The hosts under each top-of-rack switch. Default: in a fat tree, half of `ports`; in a graph, equally many.
    pub hosts_per_rack: Option<u32>,
    /// What the hosts of a full rack can send, over what its uplinks can carry. Default: 1.
    pub oversubscription: Option<Number>,
    /// The spine switches of a leaf-spine fabric. Default: 4.
    pub spines: Option<u32>,
    /// The ports of each switch of a fat tree, an even number. Default: the fewest that have room for the hosts.
    pub ports: Option<u32>,
    /// How flows use parallel paths in a leaf-spine fabric or a fat tree. Default: `"ecmp"`.
    pub multipath: Option<Multipath>,
    /// Switches and cables of your own. A host is joined to the node that has its name, if there is one, and otherwise
    /// to its rack.
    pub graph: Option<Graph>,
    /// The nodes of the graph that hosts are under, filled in this order. Default: all of them.
    pub racks: Option<Names>,
    /// The node of the graph through which traffic enters and leaves. Default: the first that is not a host.
    pub gateway: Option<String>,
    /// The delay, one way, between two machines of a zone. Default: the provider's, or none.
    pub latency: Option<Span>,
    /// The delay, one way, between machines in different zones. Default: the provider's, or `latency`.
    pub zone_latency: Option<Span>,
    /// What each cable on the way adds to the delay. Default: nothing.
    pub hop_latency: Option<Span>,
    /// The bandwidth between each two zones. Default: no limit.
    pub zone_bandwidth: Option<Bandwidth>,
    /// What a cloud charges for bytes that leave a zone. Default: the catalog's.
    pub egress: Option<EgressPrices>,
}

/// The sender's prices for bytes that leave a zone of a cloud.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "egress prices")]
pub struct EgressPrices {
    /// To its other zones.
    pub zones: Option<PricePerByte>,
    /// To other clouds and to datacenters.
    pub sites: Option<PricePerByte>,
    /// To locations, and to traffic that has no origin.
    pub internet: Option<PricePerByte>,
}

/// The shape of a fabric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Topology {
    /// One switch that never blocks.
    Star,
    /// One uplink for each rack, into a core that never blocks.
    Tree,
    /// Each rack has a cable to each spine.
    LeafSpine,
    /// Racks in pods under a core, all of like switches.
    FatTree,
    /// As `graph` says. Traffic takes the path of least latency, then of fewest cables.
    Graph,
}

/// How flows use parallel paths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Multipath {
    /// Each flow takes one at random, so two may meet while another path is idle.
    Ecmp,
    /// Each flow is spread evenly over all of them.
    Spray,
}

/// Nodes and the cables between them, from a file, from `edges`, or from both.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "graph")]
pub struct Graph {
    /// A GraphML file as the Internet Topology Zoo writes them, or a BRITE file whose name ends in `.brite`.
    pub file: Option<String>,
    /// Cables. In a backbone, one that names a location or a site joins it to the graph.
    #[serde(default)]
    pub edges: Vec<Edge>,
    /// The bandwidth of cables that state none. Default: no limit.
    pub bandwidth: Option<Bandwidth>,
    /// The delay of cables that state none. Default: that of light in fiber between the file's coordinates, or none.
    pub latency: Option<Span>,
}

/// A full-duplex cable of a graph.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "edge")]
pub struct Edge {
    /// The two nodes that it joins.
    pub between: Vec<String>,
    /// In each direction. Default: the graph's.
    pub bandwidth: Option<Bandwidth>,
    /// One way. Default: the graph's.
    pub latency: Option<Span>,
}

/// A place where users are.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Location {
    /// The cloud region that it is near, such as `"europe-west1"` or `"ap-northeast-1"`.
    pub region: Option<String>,
    /// The clock that the daily and weekly shapes of its traffic follow. The run's own clock is then UTC. Default: the
    /// run's.
    pub time_zone: Option<TimeZone>,
    /// What its users' own connections add to the delay, one way. Default: nothing.
    pub last_mile: Option<Amount<Span>>,
    /// The speed of each user's own connection. Default: no limit.
    pub bandwidth: Option<Bandwidth>,
}

/// A connection between two places. Places that have one reach each other only over links and the backbone.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Link {
    /// The two datacenters, clouds or locations that it joins.
    pub between: Vec<String>,
    /// What it is. This sets the default bandwidth. Default: `"internet"`.
    #[serde(default)]
    pub kind: LinkKind,
    /// Of each circuit, in each direction.
    pub bandwidth: Option<Bandwidth>,
    /// The delay, one way. Default: half the round trip between the places, if that is known.
    pub latency: Option<Span>,
    /// The delay there and back, in place of `latency`.
    pub rtt: Option<Span>,
    /// A further delay, drawn for each message. Default: none.
    pub jitter: Option<Amount<Span>>,
    /// How many circuits it has side by side. Each flow takes one at random. Default: 1.
    pub count: Option<u32>,
    /// Whether it is used only while no other link joins the same places. Default: `false`.
    #[serde(default)]
    pub standby: bool,
    /// The price of each circuit. Default: for a VPN or an interconnect, what the providers at its ends charge.
    pub price: Option<Price>,
    /// When it comes up. Default: at the start.
    pub from: Option<Span>,
    /// When it goes down. Flows on it move to another route, or fail if there is none. Default: never.
    pub until: Option<Span>,
}

/// What a link is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LinkKind {
    /// A path over the public internet: no limit, and not on the bill unless it has a price.
    #[default]
    Internet,
    /// A tunnel: 3 Gbps to Google Cloud, and otherwise 1.25 Gbps, as to AWS.
    Vpn,
    /// A dedicated circuit: 10 Gbps.
    Interconnect,
}

/// A rule for choosing among the sites of a service, or the weight of each.
pub type Route = OrTable<Choice<Routing>, Named<Weight>>;

/// How a request chooses among the sites of a service. The service's balancer then chooses a replica.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Routing {
    /// The site with the shortest round trip that has a replica. If all are equally close, any replica.
    #[default]
    Closest,
    /// The site that has lately answered fastest. One request in fifty tries another.
    Fastest,
    /// A replica in the caller's own zone if there is one, and otherwise the closest site.
    OwnZone,
    /// Any replica, wherever it is.
    Any,
}

impl SiteNetwork {
    pub(super) fn shape(&self) -> Topology {
        let implied = if self.hosts_per_rack.is_some() { Topology::Tree } else { Topology::Star };
        self.topology.or(self.graph.as_ref().map(|_| Topology::Graph)).unwrap_or(implied)
    }

    /// The ports of each switch of a fat tree that has `hosts`.
    pub(super) fn fat_tree_ports(&self, hosts: u32) -> u32 {
        let room = |ports: u64| ports * ports / 2 * self.hosts_per_rack.map_or(ports / 2, |size| size.max(1).into());
        let fewest = || (2..MOST_PORTS).step_by(2).find(|ports| room((*ports).into()) >= hosts.into());
        self.ports.or_else(fewest).unwrap_or(MOST_PORTS)
    }

    /// How many hosts of a zone share a rack, if the settings say that there are racks.
    pub(crate) fn rack_size(&self, hosts_in_zone: u32) -> Option<u32> {
        let implied = match self.shape() {
            Topology::FatTree => Some(self.fat_tree_ports(hosts_in_zone) / 2),
            _ => self.racks.as_ref().map(|racks| hosts_in_zone.div_ceil(racks.as_slice().len().max(1) as u32)),
        };
        self.hosts_per_rack.or(implied).map(|size| size.max(1))
    }
}
