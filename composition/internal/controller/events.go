package controller

import (
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"

	"github.com/segue-project/segue/composition/internal/pipeline"
)

// messageLimit is what events, and the conditions of many CRDs, allow.
const messageLimit = 1024

// recorder writes events in the background, in order.
type recorder struct {
	broadcaster record.EventBroadcaster
	sink        record.EventSink
	events      record.EventRecorder
}

func newRecorder(config *rest.Config, httpClient *http.Client, scheme *runtime.Scheme) (*recorder, error) {
	core, err := typedcorev1.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	// By default, ten events of one reason are merged and the 26th is dropped. A
	// deletion has one for each of up to a hundred stages.
	broadcaster := record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{MaxEvents: 200, BurstSize: 300, QPS: 0.1}))
	return &recorder{
		broadcaster: broadcaster,
		sink:        &typedcorev1.EventSinkImpl{Interface: core.Events("")},
		events:      broadcaster.NewRecorder(scheme, corev1.EventSource{Component: "segue"}),
	}, nil
}

func (r *recorder) start() (stop func()) {
	r.broadcaster.StartRecordingToSink(r.sink)
	return r.broadcaster.Shutdown
}

func (r *recorder) record(object runtime.Object, notice pipeline.Notice) {
	eventType := corev1.EventTypeNormal
	if notice.Warning {
		eventType = corev1.EventTypeWarning
	}
	r.events.Event(object, eventType, notice.Reason, pipeline.Shorten(notice.Message, messageLimit))
}
