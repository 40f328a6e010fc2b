// Package events records Kubernetes events in the background.
//
// Recording never blocks a reconcile, and the events of one object are written in order.
package events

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

// messageLimit is the longest message that an event may have.
const messageLimit = 1024

// writers is how many events may be written at a time. A writer drops events once it is
// 1,000 behind, as a single one would be when thousands of facades are deleted.
const writers = 8

// Recorder writes events in the background, those of one object in order.
type Recorder struct {
	sink    record.EventSink
	seed    maphash.Seed
	writers [writers]struct {
		record.EventBroadcaster
		events record.EventRecorder
	}
}

// NewRecorder returns a Recorder that writes nothing until it is started.
func NewRecorder(config *rest.Config, httpClient *http.Client, scheme *runtime.Scheme) (*Recorder, error) {
	core, err := typedcorev1.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	r := &Recorder{sink: &typedcorev1.EventSinkImpl{Interface: core.Events("")}, seed: maphash.MakeSeed()}
	// By default, ten events of one reason are merged and the 26th is dropped. A
	// deletion has one for each of up to a hundred stages.
	options := record.CorrelatorOptions{MaxEvents: 200, BurstSize: 300, QPS: 0.1, LRUCacheSize: 512}
	for i := range r.writers {
		writer := &r.writers[i]
		writer.EventBroadcaster = record.NewBroadcaster(record.WithCorrelatorOptions(options))
		writer.events = writer.NewRecorder(scheme, corev1.EventSource{Component: "segue"})
	}
	return r, nil
}

// Start begins to write events, and returns the function that stops that.
func (r *Recorder) Start() (stop func()) {
	for _, writer := range r.writers {
		writer.StartRecordingToSink(r.sink)
	}
	return func() {
		for _, writer := range r.writers {
			writer.Shutdown()
		}
	}
}

// Record queues an event about an object.
func (r *Recorder) Record(object client.Object, event pipeline.Event) {
	eventType := corev1.EventTypeNormal
	if event.Warning {
		eventType = corev1.EventTypeWarning
	}
	writer := r.writers[maphash.Comparable(r.seed, object.GetUID())%writers]
	writer.events.Event(object, eventType, event.Reason, diag.Shorten(event.Message, messageLimit))
}
