package web

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

// A metric is a number read from a part of the status. Its name is a promise, and is
// listed in docs/reference/monitoring.md. One that ends in _total is a counter, any other a gauge.
type metric[T any] struct {
	name, help string
	value      func(T) float64
}

type (
	daemonStatus   = *status.Document
	campaignStatus = *status.Campaign
	groupStatus    = *status.Group
	activityStatus = *status.Activity
	fuzzerStatus   = *status.Fuzzer
	clusterStatus  = *status.Cluster
	exchangeStatus = *status.ClusterCampaign
)

var infoMetrics = []metric[daemonStatus]{
	{"info", "Always 1; the labels give the daemon's release and settings.", func(daemonStatus) float64 { return 1 }},
}

var daemonMetrics = []metric[daemonStatus]{
	{"warnings", "Warnings that the status shows.", func(d daemonStatus) float64 { return float64(len(d.Warnings)) }},
}

var campaignMetrics = []metric[campaignStatus]{
	{"picks_total", "Seeds handed to fuzzers.", func(c campaignStatus) float64 { return float64(c.Picks) }},
	{"picks_fuzzed_total", "Picks that were really fuzzed.",
		func(c campaignStatus) float64 { return float64(c.Fuzzed) }},
	{"picks_refused_total", "Picks that a fuzzer refused.",
		func(c campaignStatus) float64 { return float64(c.Refused) }},
	{"fallbacks_total", "Rounds in which a fuzzer had to choose for itself.",
		func(c campaignStatus) float64 { return float64(c.Fallbacks) }},
	{"fuzzers", "Fuzzers attached.", func(c campaignStatus) float64 { return float64(c.Clients) }},
	{"seeds", "Seeds in the campaign.", func(c campaignStatus) float64 { return float64(c.Seeds) }},
	{"seeds_never_picked", "Seeds that have yet to have a turn.",
		func(c campaignStatus) float64 { return float64(c.NeverPicked) }},
	{"edges", "Edges that any seed hits.", func(c campaignStatus) float64 { return float64(c.Edges) }},
	{"cycle", "The running cycle, from 1.", func(c campaignStatus) float64 { return float64(c.Cycle) }},
	{"last_find_timestamp_seconds", "When the newest seed came, or 0.",
		func(c campaignStatus) float64 { return timestamp(c.LastFind) }},
	{"mean_seed_length_bytes", "Length of the mean seed.", func(c campaignStatus) float64 { return c.MeanLength }},
	{"mean_picked_length_bytes", "Length of the mean pick.",
		func(c campaignStatus) float64 { return c.MeanPickedLength }},
	{"matrix_bytes", "Memory that the distance matrix holds.",
		func(c campaignStatus) float64 { return float64(c.MatrixBytes) }},
	{"own_rounds_total", "Rounds that fuzzers chose themselves, and reported.",
		func(c campaignStatus) float64 { return float64(c.OwnRounds) }},
	{"seeds_measured", "Seeds whose distances are in memory.",
		func(c campaignStatus) float64 { return float64(c.Measured) }},
	{"loading", "1 while the seeds are being read from the state file.",
		func(c campaignStatus) float64 { return truth(c.Loading) }},
}

var memberMetrics = []metric[campaignStatus]{
	{"group_member", "Always 1; the labels give a build's group, and the build that it is a rebuild of.",
		func(campaignStatus) float64 { return 1 }},
}

// activityMetrics are given for each campaign, and with the prefix fuzzer_ for each fuzzer.
var activityMetrics = []metric[activityStatus]{
	{"fuzzing_seconds_total", "Time spent fuzzing, without dry runs.",
		func(a activityStatus) float64 { return a.FuzzingSeconds }},
	{"steered_seconds_total", "The part of the fuzzing time that was spent on picks.",
		func(a activityStatus) float64 { return a.SteeredSeconds }},
	{"executions_total", "Runs of the target.", func(a activityStatus) float64 { return float64(a.Execs) }},
	{"imports_total", "Other fuzzers' inputs that were added to a queue.",
		func(a activityStatus) float64 { return float64(a.Imports) }},
	{"crashes_total", "Crashes that were saved.", func(a activityStatus) float64 { return float64(a.Crashes) }},
	{"hangs_total", "Hangs that were saved.", func(a activityStatus) float64 { return float64(a.Hangs) }},
	{"last_edge_timestamp_seconds", "When an edge was last hit for the first time, or 0.",
		func(a activityStatus) float64 { return timestamp(a.LastEdge) }},
	{"last_crash_timestamp_seconds", "When the last crash was saved, or 0.",
		func(a activityStatus) float64 { return timestamp(a.LastCrash) }},
	{"last_hang_timestamp_seconds", "When the last hang was saved, or 0.",
		func(a activityStatus) float64 { return timestamp(a.LastHang) }},
}

var groupMetrics = []metric[groupStatus]{
	{"group_inputs", "Different inputs in the group's builds that are in memory.",
		func(g groupStatus) float64 { return float64(g.Inputs) }},
}

var bugMetrics = []metric[*status.Bugs]{
	{"group_bugs", "Bugs that the group's crashes come down to.",
		func(b *status.Bugs) float64 { return float64(b.Count) }},
	{"group_new_bugs", "Those of the bugs that were not known.",
		func(b *status.Bugs) float64 { return float64(b.New) }},
}

var fuzzerMetrics = []metric[fuzzerStatus]{
	{"fuzzer_fault", "1 if the fuzzer is not being steered; the status says why.",
		func(f fuzzerStatus) float64 { return truth(f.Fault != "") }},
	{"fuzzer_seeds", "Entries in the fuzzer's queue.", func(f fuzzerStatus) float64 { return float64(f.Seeds) }},
	{"fuzzer_edges", "Edges that the fuzzer's entries hit.", func(f fuzzerStatus) float64 { return float64(f.Edges) }},
	{"fuzzer_picks_total", "Seeds handed to the fuzzer since it attached.",
		func(f fuzzerStatus) float64 { return float64(f.Picks) }},
	{"fuzzer_picks_fuzzed_total", "Picks that the fuzzer really fuzzed.",
		func(f fuzzerStatus) float64 { return float64(f.Fuzzed) }},
	{"fuzzer_fallbacks_total", "Rounds in which the fuzzer had to choose for itself.",
		func(f fuzzerStatus) float64 { return float64(f.Fallbacks) }},
	{"fuzzer_starting", "1 while the fuzzer is in its dry run.",
		func(f fuzzerStatus) float64 { return truth(f.Starting) }},
	{"fuzzer_unscored_seeds", "Entries that were refused at a limit, and have no score.",
		func(f fuzzerStatus) float64 { return float64(f.Unscored) }},
}

var clusterMetrics = []metric[clusterStatus]{
	{"nats_connected", "1 while the NATS server is reached.",
		func(c clusterStatus) float64 { return truth(c.Connected) }},
	{"nats_reconnects_total", "Times the connection to NATS was made again.",
		func(c clusterStatus) float64 { return float64(c.Reconnects) }},
	{"nats_sent_bytes_total", "Bytes sent to NATS.", func(c clusterStatus) float64 { return float64(c.SentBytes) }},
	{"nats_received_bytes_total", "Bytes received from NATS.",
		func(c clusterStatus) float64 { return float64(c.ReceivedBytes) }},
}

var exchangeMetrics = []metric[exchangeStatus]{
	{"cluster_peers", "Other daemons in the campaign.",
		func(e exchangeStatus) float64 { return float64(len(e.Peers)) }},
	{"cluster_published_total", "Inputs added to the stream.",
		func(e exchangeStatus) float64 { return float64(e.Published) }},
	{"cluster_imported_total", "Other machines' inputs that were new here.",
		func(e exchangeStatus) float64 { return float64(e.Imported) }},
	{"cluster_skipped_total", "Corrupt or foreign messages.",
		func(e exchangeStatus) float64 { return float64(e.Skipped) }},
	{"cluster_unsent_seeds", "Seeds not yet known to be in the stream.",
		func(e exchangeStatus) float64 { return float64(e.Unsent) }},
	{"cluster_lag_messages", "Messages in the stream not yet read.",
		func(e exchangeStatus) float64 { return float64(e.Lag) }},
	{"cluster_claimed_seeds", "Seeds that other machines are fuzzing.",
		func(e exchangeStatus) float64 { return float64(e.Claims) }},
}

func metricsHandler(report func() *status.Document) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(report), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// collector reads every metric from one status, so they agree with it and each other,
// and cost nothing between scrapes.
type collector func() *status.Document

// Describe names nothing, which is how a collector says that its series come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (report collector) Collect(out chan<- prometheus.Metric) {
	d := report()
	emit(out, infoMetrics, d, prometheus.Labels{"version": d.Version, "kernel": d.Kernel, "policy": d.Policy,
		"bits": d.Bits})
	emit(out, daemonMetrics, d, nil)
	for _, c := range d.Campaigns {
		emitCampaign(out, &c)
	}
	for _, g := range d.Groups {
		name := safetext.Terminal(string(g.Name))
		emit(out, groupMetrics, &g, prometheus.Labels{"group": name})
		if g.Bugs != nil {
			emit(out, bugMetrics, g.Bugs, prometheus.Labels{"group": name})
		}
		for _, c := range d.BuildsOf(&g) {
			labels := prometheus.Labels{"group": name, "build": safetext.Terminal(c.Build),
				"follows": safetext.Message(c.Follows)}
			emit(out, memberMetrics, &c, labels)
		}
	}
	if d.Cluster != nil {
		emit(out, clusterMetrics, d.Cluster, nil)
		for _, e := range d.Cluster.Campaigns {
			emit(out, exchangeMetrics, &e, prometheus.Labels{"build": safetext.Terminal(e.Build)})
		}
	}
}

var fuzzerActivityMetrics = prefixed("fuzzer_", activityMetrics)

func prefixed[T any](prefix string, metrics []metric[T]) []metric[T] {
	metrics = slices.Clone(metrics)
	for i := range metrics {
		metrics[i].name = prefix + metrics[i].name
	}
	return metrics
}

func emitCampaign(out chan<- prometheus.Metric, c *status.Campaign) {
	labels := prometheus.Labels{"build": safetext.Terminal(c.Build), "target": c.Program()}
	emit(out, campaignMetrics, c, labels)
	emit(out, activityMetrics, &c.Activity, labels)
	seen := map[string]int{}
	for _, f := range c.Fuzzers {
		name := safetext.Terminal(string(f.Name))
		for seen[name]++; seen[name] > 1; seen[name]++ { // two equal series would fail the whole scrape
			name += "#" + strconv.Itoa(seen[name])
		}
		labels["fuzzer"] = name
		emit(out, fuzzerMetrics, &f, labels)
		emit(out, fuzzerActivityMetrics, &f.Activity, labels)
	}
}

func emit[T any](out chan<- prometheus.Metric, metrics []metric[T], from T, labels prometheus.Labels) {
	for _, m := range metrics {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(m.name, "_total") {
			kind = prometheus.CounterValue
		}
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("dsssched_"+m.name, m.help, nil, labels), kind,
			m.value(from))
	}
}

func timestamp(t time.Time) float64 { return float64(max(t.UnixMilli(), 0)) / 1000 }

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
