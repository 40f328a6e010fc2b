package tracker

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
)

// answer returns the reply written as "VERSION name@version...", "compacted" or "down".
func answer(text string) (runtime.Object, error) {
	switch text {
	case "compacted":
		return nil, apierrors.NewResourceExpired("too old")
	case "down", "":
		return nil, io.EOF
	}
	words := strings.Fields(text)
	list := &metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{ResourceVersion: words[0]}}
	for _, word := range words[1:] {
		list.Items = append(list.Items, *versioned(word))
	}
	return list, nil
}

type countingTransport struct{ sent atomic.Int32 }

func (c *countingTransport) RoundTrip(*http.Request) (*http.Response, error) {
	c.sent.Add(1)
	return nil, io.EOF
}

func TestContinuity(t *testing.T) {
	// Each case begins with a@5 and b@8 at version 9, and then the API server goes away. now is
	// its list afterwards, and then its list at version 8. holds is empty if the cache is dropped.
	for name, test := range map[string]struct{ now, then, holds string }{
		"nothing has changed":                 {"9 a@5 b@8", "", "a@5 b@8"},
		"others have changed":                 {"20 a@15 b@8 c@16", "", "a@15 b@8 c@16"},
		"the latest has changed":              {"20 a@5 b@15", "8 a@5 b@8", "a@5 b@15"},
		"the latest is deleted":               {"20 a@5", "8 a@5 b@8", "a@5"},
		"its history is compacted":            {"20 a@5 b@15", "compacted", ""},
		"a restore":                           {"6 a@5", "", ""},
		"a restore with a bump loses an edit": {"1000 a@5 b@4", "", ""},
		"or loses a create":                   {"1000 a@5", "compacted", ""},
		"new writes pass a lost create":       {"20 a@5", "8 a@5", ""},
		"new writes pass a lost edit":         {"20 a@5 b@15", "8 a@5 b@4", ""},
		"only a deletion is lost":             {"20 a@5 b@8 c@3", "", ""},
		"only others' changes are lost":       {"8 a@5 b@8", "", ""},
		"the kind cannot be listed":           {"down", "", ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			var away, restarted atomic.Bool
			var serverWatch atomic.Pointer[apiwatch.RaceFreeFakeWatcher]
			server := Source{Watch: func(context.Context, metav1.ListOptions) (apiwatch.Interface, error) {
				if away.Load() {
					return nil, io.EOF
				}
				serverWatch.Store(apiwatch.NewRaceFreeFake())
				return serverWatch.Load(), nil
			}}
			continuity := NewContinuity()
			c := NewCache(Source{
				Continuity: continuity,
				List: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
					switch {
					case !restarted.Load():
						return answer("9 a@5 b@8")
					case options.ResourceVersionMatch == metav1.ResourceVersionMatchExact && options.ResourceVersion == "8":
						return answer(test.then)
					default:
						return answer(test.now)
					}
				},
				Watch: func(_ context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
					if options.SendInitialEvents != nil {
						return nil, apierrors.NewBadRequest("this server streams no lists")
					}
					return apiwatch.NewRaceFreeFake(), nil
				},
			}, metadataEntryOf, func(*entry, Event) {})
			ended := make(chan error, 1)
			go func() { ended <- continuity.run(t.Context(), server) }()
			go c.Run(t.Context())
			time.Sleep(2*rewatchEvery + time.Second)

			away.Store(true)
			restarted.Store(true)
			serverWatch.Load().Stop()
			synctest.Wait()
			network := &countingTransport{}
			go func() { _, _ = continuity.Hold(network).RoundTrip(&http.Request{}) }() //nolint:bodyclose // There is no reply.
			time.Sleep(time.Hour)
			if network.sent.Load() > 0 || len(ended) > 0 {
				t.Fatalf("%s: it does not wait for the API server", name)
			}

			away.Store(false)
			time.Sleep(time.Minute)
			if test.holds != "" {
				if len(ended) > 0 || contents(c) != test.holds || network.sent.Load() != 1 {
					t.Errorf("%s: it holds %q and has sent %d requests; ended is %t", name, contents(c), network.sent.Load(), len(ended) > 0)
				}
				return
			}
			if len(ended) == 0 || !errors.Is(<-ended, ErrRewound) {
				t.Errorf("%s: it goes on with %q", name, contents(c))
			}
			if cacheIsWrong := !strings.Contains(test.now, "b@8"); cacheIsWrong && network.sent.Load() > 0 {
				t.Errorf("%s: a request that was held has been sent", name)
			}
		})
	}
}

func TestALostDeletionIsFoundBeforeRequestsPass(t *testing.T) {
	for now, want := range map[string]error{"20 a@5": nil, "20 a@5 c@15": nil, "20 a@5 c@3": ErrRewound} {
		list := func(context.Context, metav1.ListOptions) (runtime.Object, error) { return answer(now) }
		c := NewCache(Source{List: list}, metadataEntryOf, func(*entry, Event) {})
		events := store[*entry]{c}
		if err := errors.Join(events.Add(versioned("c@3")), events.Add(versioned("a@5")), events.Delete(versioned("c@9"))); err != nil {
			t.Fatal(err)
		}
		if err := c.confirm(t.Context()); !errors.Is(err, want) {
			t.Errorf("with the list %q: got %v, want %v", now, err, want)
		}
	}
}

func TestAWatchThatHasEndedAtOnceIsNoConnection(t *testing.T) {
	server := Source{Watch: func(context.Context, metav1.ListOptions) (apiwatch.Interface, error) {
		return apiwatch.NewEmptyWatch(), nil
	}}
	if _, err := watchServer(t.Context(), server, func(error) {}); err == nil {
		t.Error("it would replace the watch that works")
	}
}
