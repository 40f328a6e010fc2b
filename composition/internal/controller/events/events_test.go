package events

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/segue-project/segue/composition/internal/pipeline"
)

func TestEventsOfManyFacadesOutlastASlowServer(t *testing.T) {
	const count = 3000
	var written sync.WaitGroup
	written.Add(count)
	recorded, done := make(chan struct{}), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		<-recorded
		w.Header().Set("Content-Type", "application/json")
		_, _ = strings.NewReader(`{"apiVersion":"v1","kind":"Event"}`).WriteTo(w)
		written.Done()
	}))
	defer server.Close()
	events, err := NewRecorder(&rest.Config{Host: server.URL, QPS: -1}, server.Client(), scheme.Scheme)
	if err != nil {
		t.Fatal(err)
	}
	defer events.Start()()
	for i := range count {
		name := fmt.Sprint("facade", i)
		events.Record(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name)}}, pipeline.Event{Reason: "Delete"})
	}
	close(recorded)
	go func() { written.Wait(); close(done) }()
	select {
	case <-done:
	case <-time.After(time.Minute):
		t.Error("events were dropped")
	}
}
