package tracker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
)

// versioned returns the object written as name@version.
func versioned(text string) *metav1.PartialObjectMetadata {
	name, version, _ := strings.Cut(text, "@")
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, ResourceVersion: version}}
}

// contents lists a cache's objects, with a ? after each that is invalidated.
func contents(c *Cache[*entry]) string {
	var objects []string
	for _, object := range c.InNamespace("ns") {
		objects = append(objects, object.GetName()+"@"+object.GetResourceVersion()+map[bool]string{true: "?"}[c.IsInvalidated("ns", object.GetName())])
	}
	slices.Sort(objects)
	return strings.Join(objects, " ")
}

func TestOrder(t *testing.T) {
	// Each case begins with a list of a@5 at version 9. A reply that changes the cache is
	// logged as !name, and a call of the change handler as name@version.
	for name, test := range map[string]struct{ steps, holds, notified string }{
		"an event":                          {"event a@10", "a@10", "a@10"},
		"a deletion":                        {"delete a@10", "", "a@"},
		"the event of one's own write":      {"reply a@10; event a@10", "a@10", "!a"},
		"the event ahead of its reply":      {"event a@10; reply a@10", "a@10", "a@10"},
		"events from before a reply":        {"reply a@100; event a@11; delete a@12", "a@100", "!a"},
		"replies out of order":              {"reply a@12; reply a@11", "a@12", "!a"},
		"a late reply revives nothing":      {"delete a@11; reply a@10", "", "a@"},
		"nor one that a list has passed":    {"reply b@8", "a@5", ""},
		"a list reports what differs":       {"event b@10; list 20 a@5 c@15", "a@5 c@15", "b@10 c@15 b@"},
		"a list from before a reply":        {"reply a@30; reply b@31; list 20 a@5", "a@30 b@31", "!a !b"},
		"a cluster that went back in time":  {"reply b@30; list 4 a@3", "a@3", "!b a@3 b@"},
		"versions without an order":         {"event a@y; reply a@z; event a@x", "a@x", "a@y a@x"},
		"an invalidation":                   {"invalidate a; invalidate b; reply b@10", "a@5? b@10", "!b"},
		"an event clears it":                {"invalidate a; event a@10", "a@10", "a@10"},
		"a deletion clears it":              {"invalidate a; delete a@10; reply a@11", "a@11", "a@ !a"},
		"an unchanged reply clears it":      {"invalidate a; reply a@5", "a@5", ""},
		"an earlier write's event does not": {"reply a@11; invalidate a; event a@10; event a@11", "a@11?", "!a"},
		"nor does an unchanged list":        {"invalidate a; list 20 a@5", "a@5?", ""},
		"a changed list clears it":          {"invalidate a; list 20 a@15", "a@15", "a@15"},
	} {
		var notified []string
		c := NewCache(Source{}, metadataEntryOf, func(object *entry, event Event) { notified = append(notified, object.GetName()+"@"+event.Version) })
		for step := range strings.SplitSeq("list 9 a@5;"+test.steps, ";") {
			var err error
			switch s, words := (store[*entry]{c}), strings.Fields(step); words[0] {
			case "event":
				err = s.Update(versioned(words[1]))
			case "delete":
				err = s.Delete(versioned(words[1]))
			case "invalidate":
				c.Invalidate("ns", words[1])
			case "reply":
				var object *entry
				object, err = metadataEntryOf(versioned(words[1]))
				if c.Put(object) {
					notified = append(notified, "!"+object.GetName())
				}
			case "list":
				var items []any
				for _, word := range words[2:] {
					items = append(items, versioned(word))
				}
				err = s.Replace(items, words[1])
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		if holds, notified := contents(c), strings.Join(notified[1:], " "); holds != test.holds || notified != test.notified {
			t.Errorf("%s: it holds %q and notified %q, want %q and %q", name, holds, notified, test.holds, test.notified)
		}
	}
}

func TestRunOutlastsAFailureAndAnExpiredWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refused := errors.New("refused")
		lists, watchers := make(chan runtime.Object, 3), make(chan *apiwatch.RaceFreeFakeWatcher, 2)
		list := func(version, item string) runtime.Object {
			return &metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{ResourceVersion: version}, Items: []metav1.PartialObjectMetadata{*versioned(item)}}
		}
		c := NewCache(Source{
			Selector: "child",
			List: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
				if options.ResourceVersion == "0" || options.LabelSelector != "child" {
					t.Errorf("it lists with %+v", options)
				}
				if len(lists) == 0 {
					return nil, refused
				}
				return <-lists, nil
			},
			Watch: func(_ context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
				if options.SendInitialEvents != nil {
					return nil, apierrors.NewBadRequest("this server streams no lists")
				}
				watcher := apiwatch.NewRaceFreeFake()
				watchers <- watcher
				return watcher, nil
			},
		}, metadataEntryOf, func(*entry, Event) {})
		expect := func(holds string, cause error) {
			t.Helper()
			time.Sleep(time.Minute)
			if synced, err := c.State(); contents(c) != holds || synced != (holds != "") || !errors.Is(err, cause) {
				t.Fatalf("it holds %q with the error %v, want %q and %v", contents(c), err, holds, cause)
			}
		}
		go c.Run(t.Context())
		expect("", refused)

		lists <- list("9", "a@5")
		watcher := <-watchers
		watcher.Add(versioned("b@10"))
		expect("a@5 b@10", nil)

		watcher.Error(&apierrors.NewResourceExpired("too old").ErrStatus)
		expect("a@5 b@10", refused)
		lists <- list("20", "b@15")
		expect("b@15", nil)
	})
}
