package controller

import (
	"hash/maphash"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/pipeline"
)

// messageLimit is what events, and the conditions of many CRDs, allow.
const messageLimit = 1024

// eventLanes is how many events may be written at a time. A lane drops events once
// it is 1,000 behind, as one alone would be in the deletion of a large fleet.
const eventLanes = 8

// recorder writes events in the background, those of one object in order.
type recorder struct {
	sink  record.EventSink
	seed  maphash.Seed
	lanes [eventLanes]struct {
		record.EventBroadcaster
		events record.EventRecorder
	}
}

func newRecorder(config *rest.Config, httpClient *http.Client, scheme *runtime.Scheme) (*recorder, error) {
	core, err := typedcorev1.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	r := &recorder{sink: &typedcorev1.EventSinkImpl{Interface: core.Events("")}, seed: maphash.MakeSeed()}
	// By default, ten events of one reason are merged and the 26th is dropped. A
	// deletion has one for each of up to a hundred stages.
	options := record.CorrelatorOptions{MaxEvents: 200, BurstSize: 300, QPS: 0.1, LRUCacheSize: 512}
	for i := range r.lanes {
		lane := &r.lanes[i]
		lane.EventBroadcaster = record.NewBroadcaster(record.WithCorrelatorOptions(options))
		lane.events = lane.NewRecorder(scheme, corev1.EventSource{Component: "segue"})
	}
	return r, nil
}

func (r *recorder) start() (stop func()) {
	for _, lane := range r.lanes {
		lane.StartRecordingToSink(r.sink)
	}
	return func() {
		for _, lane := range r.lanes {
			lane.Shutdown()
		}
	}
}

func (r *recorder) record(object client.Object, notice pipeline.Event) {
	eventType := corev1.EventTypeNormal
	if notice.Warning {
		eventType = corev1.EventTypeWarning
	}
	r.lanes[maphash.Comparable(r.seed, object.GetUID())%eventLanes].events.Event(object, eventType, notice.Reason, diag.Shorten(notice.Message, messageLimit))
}
