// Bench measures Segue on a sandbox, beside a bare client and, when given their binaries
// and CRDs, one or two versions of kro. Run it with make bench; -help lists the options. It needs Linux.
//
// # The workload
//
// Eight clients create 200 facades. Each has three stages and six objects: a
// ConfigMap, a ServiceAccount and a Secret; a Deployment and a Service, which carry
// the ConfigMap's UID; and a ConfigMap with the Service's address. The Deployment has
// no replicas and counts as ready at once. A namespace holds 200 facades, because
// the Deployment controller reads every ReplicaSet of a namespace on each change.
//
// A run has five phases. Create ends when every facade is Ready. Update changes one
// value in the last ConfigMap's template, and ends when every such ConfigMap has it
// and every facade is Ready, for Segue on the new revision. Repair overwrites that
// value in nine ConfigMaps, one at a time, and takes the median time from sending the
// edit until the value is back. Restart stops and starts the controller, and ends with
// its last request or its last use of more than a tenth of a core. Delete ends when
// the last facade is gone.
//
// # The method
//
// Every run has a new sandbox and a new controller. The engines take turns, and each
// figure is the median of the runs. Before the first phase the garbage collector
// watches the facade kind, as it would in a cluster that has been up for a minute.
// kube-controller-manager runs for every engine, without a throttle that it reaches:
// it makes a ReplicaSet for each Deployment and endpoints for each Service, and
// finishes foreground deletions.
//
// Times come from two watches, of the facades and of their last ConfigMaps. Once the
// cluster has been silent for 3.5 seconds, which is longer than kro's requeue, the
// phase's requests are counted from the API server's audit log: all that the
// controller sent, events included, watches and leases left out. CPU time covers the
// same span. Then every child is listed and compared with what it should hold, and a
// difference fails the run. Peak memory is the greater VmHWM of the controller's two
// processes.
//
// Segue runs with its default flags, and its ports off. kro runs with 16 workers, no
// client-side throttle, no limit on the rate of retries, and the log settings of its
// Helm chart. Both are administrators, so priority and fairness holds back neither.
//
// The bare client shows what the API server alone costs. It has 16 workers, and
// neither watches nor renders. As "applies" it makes the six applies of each facade.
// As "writes" it takes each facade from the eight clients, and makes twelve writes
// like Segue's: the applies, the finalizer, three writes of the Plan and two of a status.
//
// # Other scenarios
//
// Scale compares the workload with ten and fifty times the facades. Shards creates and deletes a
// hundred times the facades on two shards. Chart has a quarter of the facades, each with a chart
// of 31 objects whose workloads have Pods, and so report their status as they start.
//
// Objects compares one
// facade of 200 ConfigMaps with one of 2,000; its update changes them all. Latency
// times a new facade in the larger fleet: when that is idle, when a twentieth of an
// update is done, as a restarted controller is launched, and once that controller
// watches the facades.
//
// Graph creates and deletes one facade of eight stages, first independent and then as a
// chain. Each stage has one ConfigMap. The benchmark acts as their operator: it marks each
// as healthy 2 s after it sees it, and removes its finalizer 2 s after its deletion begins.
// These runs do not wait for the garbage collector.
//
// Fairness times nine new facades of the workload in an idle cluster. Then it starts two other
// tenants, each with a Composition and a namespace of its own. One has 32 facades, one of them
// with 100 ConfigMaps, and a webhook that does not answer within its 10 s. The other has 60
// facades whose renders run into the time limit. At once it times 15 more facades, a second
// apart. It does not wait for the garbage collector either.
package main
