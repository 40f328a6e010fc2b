package proxy

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

const configMap = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a","annotations":{%s}}}`

func start(t *testing.T, rules Rules, handler http.HandlerFunc) *Proxy {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	p, err := Start(&rest.Config{Host: server.URL}, rules)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func configMaps(config *rest.Config) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(config).Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}).Namespace("shop")
}

func TestRequestFaults(t *testing.T) {
	succeeded := func(err error) bool { return err == nil }
	brokenOff := func(err error) bool { return err != nil && apierrors.ReasonForError(err) == "" }
	for name, test := range map[string]struct {
		fault   Fault
		arrives int32
		outcome func(error) bool
	}{
		"none":            {Fault{}, 1, succeeded},
		"a delay":         {Fault{Delay: time.Millisecond}, 1, succeeded},
		"a drop":          {Fault{Drop: true}, 0, brokenOff},
		"an error":        {Fault{Status: 500}, 0, apierrors.IsInternalError},
		"a denial":        {Fault{Status: 422, Message: "no"}, 0, func(err error) bool { return apierrors.IsInvalid(err) && err.Error() == "no" }},
		"throttling":      {Fault{Status: 429}, 0, apierrors.IsTooManyRequests},
		"a lost reply":    {Fault{LoseReply: true}, 1, brokenOff},
		"a false timeout": {Fault{LoseReply: true, Status: 504}, 1, apierrors.IsTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			var arrived, arrivedBeforeHook atomic.Int32
			test.fault.After = func() { arrivedBeforeHook.Store(arrived.Load()) }
			p := start(t, Rules{Request: func(request Request) Fault {
				want := Request{Verb: "delete", Resource: "configmaps", Namespace: "shop", Name: "a", Body: request.Body}
				if request != want || !strings.Contains(request.Body, "DeleteOptions") {
					t.Errorf("the rule is asked about %#v, want %#v", request, want)
				}
				return test.fault
			}}, func(w http.ResponseWriter, _ *http.Request) {
				arrived.Add(1)
				fmt.Fprintf(w, configMap, "")
			})
			if err := configMaps(p.Config()).Delete(t.Context(), "a", metav1.DeleteOptions{}); !test.outcome(err) {
				t.Errorf("the client gets the wrong outcome: %v", err)
			}
			if arrived.Load() != test.arrives || arrivedBeforeHook.Load() != test.arrives {
				t.Errorf("%d requests arrive, %d before the hook, want %d", arrived.Load(), arrivedBeforeHook.Load(), test.arrives)
			}
		})
	}
}

func TestAHeldWriteOutlivesItsClient(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	hold, arrived := make(chan struct{}), make(chan string, 1)
	p := start(t, Rules{
		Request: func(Request) Fault {
			leave()
			return Fault{Hold: hold}
		},
		Redirect: func(Request) string { return "other" },
	}, func(_ http.ResponseWriter, r *http.Request) { arrived <- r.URL.Path })
	if err := configMaps(p.Config()).Delete(ctx, "a", metav1.DeleteOptions{}); err == nil || len(arrived) > 0 {
		t.Fatalf("the write is not held, and ends with %v", err)
	}
	close(hold)
	if path := <-arrived; path != "/api/v1/namespaces/other/configmaps/a" {
		t.Errorf("the write goes to %s, want the namespace other", path)
	}
}

func TestEventFaults(t *testing.T) {
	for name, test := range map[string]struct {
		fault EventFault
		want  []string
	}{
		"none":      {EventFault{}, []string{"ADDED", "BOOKMARK", "MODIFIED"}},
		"a delay":   {EventFault{Delay: time.Millisecond}, []string{"ADDED", "BOOKMARK", "MODIFIED"}},
		"a cut":     {EventFault{Cut: true}, []string{"ADDED", "BOOKMARK", "broken"}},
		"an expiry": {EventFault{Expire: true}, []string{"ADDED", "BOOKMARK", "expired"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := start(t, Rules{Event: func(Request) EventFault { return test.fault }}, func(w http.ResponseWriter, _ *http.Request) {
				const event = `{"type":%q,"object":` + configMap + "}\n"
				fmt.Fprintf(w, event, watch.Added, "")
				fmt.Fprintf(w, event, watch.Bookmark, `"k8s.io/initial-events-end":"true"`)
				fmt.Fprintf(w, event, watch.Modified, "")
			})
			watcher, err := configMaps(p.Config()).Watch(t.Context(), metav1.ListOptions{SendInitialEvents: new(true)})
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for event := range watcher.ResultChan() {
				switch {
				case event.Type != watch.Error:
					got = append(got, string(event.Type))
				case apierrors.IsResourceExpired(apierrors.FromObject(event.Object)):
					got = append(got, "expired")
				default:
					got = append(got, "broken")
				}
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("the client sees %v, want %v", got, test.want)
			}
		})
	}
}

func TestNarrowAddsToTheSelectors(t *testing.T) {
	p := start(t, Rules{Narrow: func(Request) Selectors { return Selectors{Label: "b=2", Field: "c=3"} }}, func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); query.Get("labelSelector") != "a=1,b=2" || query.Get("fieldSelector") != "c=3" {
			t.Errorf("the server is asked %v", query)
		}
		fmt.Fprint(w, `{"apiVersion":"v1","kind":"ConfigMapList","items":[]}`)
	})
	if _, err := configMaps(p.Config()).List(t.Context(), metav1.ListOptions{LabelSelector: "a=1"}); err != nil {
		t.Fatal(err)
	}
}

func TestNarrowHidesOtherNames(t *testing.T) {
	const other = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"ba"}}`
	p := start(t, Rules{Narrow: func(Request) Selectors { return Selectors{NamePrefix: "a"} }}, func(w http.ResponseWriter, r *http.Request) {
		format := `{"apiVersion":"v1","kind":"ConfigMapList","metadata":{"resourceVersion":"7"},"items":[%s,%s]}`
		if r.URL.Query().Has("watch") {
			format = `{"type":"ADDED","object":%s}` + "\n" + `{"type":"ADDED","object":%s}` + "\n"
		}
		fmt.Fprintf(w, format, other, fmt.Sprintf(configMap, ""))
	})
	list, err := configMaps(p.Config()).List(t.Context(), metav1.ListOptions{})
	if err != nil || len(list.Items) != 1 || list.Items[0].GetName() != "a" || list.GetResourceVersion() != "7" {
		t.Errorf("the list is %v, %v; want only a, at version 7", list, err)
	}
	watcher, err := configMaps(p.Config()).Watch(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for event := range watcher.ResultChan() {
		if object, ok := event.Object.(metav1.Object); ok {
			names = append(names, object.GetName())
		}
	}
	if !slices.Equal(names, []string{"a"}) {
		t.Errorf("the watch shows %v, want only a", names)
	}
}

func TestAClientNeedsTheToken(t *testing.T) {
	config := start(t, Rules{}, func(http.ResponseWriter, *http.Request) { t.Error("the request is sent on") }).Config()
	config.BearerToken = ""
	if _, err := configMaps(config).Get(t.Context(), "a", metav1.GetOptions{}); !apierrors.IsUnauthorized(err) {
		t.Errorf("got %v, want 401", err)
	}
}

func TestCloseWaitsForWrites(t *testing.T) {
	arrived := make(chan struct{})
	var done atomic.Bool
	p := start(t, Rules{}, func(_ http.ResponseWriter, r *http.Request) {
		close(arrived)
		done.Store(pause(r.Context(), 100*time.Millisecond))
	})
	go func() { _ = configMaps(p.Config()).Delete(t.Context(), "a", metav1.DeleteOptions{}) }()
	<-arrived
	if p.Close(); !done.Load() {
		t.Error("Close returns before the write has ended, or breaks it off")
	}
}
