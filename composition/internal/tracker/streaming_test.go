package tracker

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
)

func TestAStreamingListEndsOrFallsBack(t *testing.T) {
	type sender func(apiwatch.EventType, *metav1.PartialObjectMetadata) (open bool)
	every := func(pause time.Duration, action apiwatch.EventType) func(sender) {
		return func(send sender) {
			for i := 1; send(action, versioned(fmt.Sprintf("o%d@%d", i, i))); i++ {
				time.Sleep(pause)
			}
		}
	}
	complete := func(objects int) func(sender) {
		return func(send sender) {
			for i := range objects {
				send(apiwatch.Added, versioned(fmt.Sprintf("o%d@5", i)))
				time.Sleep(10 * time.Millisecond)
			}
			last := versioned("@9")
			last.Annotations = map[string]string{metav1.InitialEventsAnnotationKey: "true"}
			send(apiwatch.Bookmark, last)
			every(time.Minute, apiwatch.Bookmark)(send)
		}
	}
	for name, test := range map[string]struct {
		// stream is nil for a server that does not answer.
		stream func(sender)
		lists  int
	}{
		"an empty list":                {complete(0), 0},
		"a long list":                  {complete(2000), 0},
		"no answer":                    {nil, 1},
		"silence":                      {every(time.Hour, apiwatch.Added), 1},
		"an end":                       {func(send sender) { send(apiwatch.Added, versioned("a@5")) }, 1},
		"bookmarks that do not end it": {every(time.Second, apiwatch.Bookmark), 1},
		"objects that keep changing":   {every(10*time.Millisecond, apiwatch.Modified), 1},
		"objects that keep being made": {every(time.Second, apiwatch.Added), 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			lists := 0
			c := NewCache(Source{
				List: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
					lists++
					return &metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{ResourceVersion: "9"}}, nil
				},
				Watch: func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
					if options.SendInitialEvents == nil {
						return apiwatch.NewRaceFreeFake(), nil
					} else if test.stream == nil {
						<-ctx.Done()
						return nil, ctx.Err()
					}
					events := make(chan apiwatch.Event)
					go func() {
						defer close(events)
						test.stream(func(action apiwatch.EventType, object *metav1.PartialObjectMetadata) bool {
							select {
							case events <- apiwatch.Event{Type: action, Object: object}:
							case <-ctx.Done():
							}
							return ctx.Err() == nil
						})
					}()
					return apiwatch.NewProxyWatcher(events), nil
				},
			}, metadataEntryOf, func(*entry, Event) {})
			ctx, stop := context.WithCancel(t.Context())
			go c.Run(ctx)
			time.Sleep(syncTimeout)
			synctest.Wait()
			if synced, err := c.State(); !synced || err != nil || lists != test.lists {
				t.Errorf("%s: synced is %t with the error %v after %d plain lists, want %d", name, synced, err, lists, test.lists)
			}
			stop()
			time.Sleep(time.Hour) // until the stream has seen that
		})
	}
}
