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

// contents writes a cache's objects, with a ? after those in doubt.
func contents(c *Cache[*entry]) string {
	var held []string
	for _, object := range c.InNamespace("ns") {
		held = append(held, object.GetName()+"@"+object.GetResourceVersion()+map[bool]string{true: "?"}[c.IsInvalidated("ns", object.GetName())])
	}
	slices.Sort(held)
	return strings.Join(held, " ")
}

func TestOrder(t *testing.T) {
	// Each case begins with a list of a@5 at the version 9. A reply that is news is
	// noted as !name, and a change that the cache tells of as name@version.
	for name, test := range map[string]struct{ steps, holds, told string }{
		"an event":                         {"event a@10", "a@10", "a@10"},
		"a deletion":                       {"delete a@10", "", "a@"},
		"the event of one's own write":     {"reply a@10; event a@10", "a@10", "!a"},
		"the event ahead of its reply":     {"event a@10; reply a@10", "a@10", "a@10"},
		"events from before a reply":       {"reply a@100; event a@11; delete a@12", "a@100", "!a"},
		"replies out of order":             {"reply a@12; reply a@11", "a@12", "!a"},
		"a late reply revives nothing":     {"delete a@11; reply a@10", "", "a@"},
		"nor one that a list has passed":   {"reply b@8", "a@5", ""},
		"a list tells what differs":        {"event b@10; list 20 a@5 c@15", "a@5 c@15", "b@10 c@15 b@"},
		"a list from before a reply":       {"reply a@30; reply b@31; list 20 a@5", "a@30 b@31", "!a !b"},
		"a cluster that went back in time": {"reply b@30; list 4 a@3", "a@3", "!b a@3 b@"},
		"versions without an order":        {"event a@y; reply a@z; event a@x", "a@x", "a@y a@x"},
		"doubt":                            {"doubt a; doubt b; reply b@10", "a@5? b@10", "!b"},
		"an event ends it":                 {"doubt a; event a@10", "a@10", "a@10"},
		"a deletion ends it":               {"doubt a; delete a@10; reply a@11", "a@11", "a@ !a"},
		"a reply with no news ends it":     {"doubt a; reply a@5", "a@5", ""},
		"an earlier write's event is none": {"reply a@11; doubt a; event a@10; event a@11", "a@11?", "!a"},
		"nor is a list with no news":       {"doubt a; list 20 a@5", "a@5?", ""},
		"a list with news ends it":         {"doubt a; list 20 a@15", "a@15", "a@15"},
	} {
		var told []string
		c := NewCache(Source{}, metadataView.entryOf, func(object *entry, event Event) { told = append(told, object.GetName()+"@"+event.Version) })
		for step := range strings.SplitSeq("list 9 a@5;"+test.steps, ";") {
			var err error
			switch s, words := (store[*entry]{c}), strings.Fields(step); words[0] {
			case "event":
				err = s.Update(versioned(words[1]))
			case "delete":
				err = s.Delete(versioned(words[1]))
			case "doubt":
				c.Invalidate("ns", words[1])
			case "reply":
				var object *entry
				if object, err = metadataView.entryOf(versioned(words[1])); c.Put(object) {
					told = append(told, "!"+object.GetName())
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
		if holds, told := contents(c), strings.Join(told[1:], " "); holds != test.holds || told != test.told {
			t.Errorf("%s: it holds %q and told %q, want %q and %q", name, holds, told, test.holds, test.told)
		}
	}
}

func TestRunOutlastsAFailureAndAnExpiredWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusal := errors.New("refused")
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
					return nil, refusal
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
		}, metadataView.entryOf, func(*entry, Event) {})
		expect := func(holds string, cause error) {
			t.Helper()
			time.Sleep(time.Minute)
			if filled, err := c.State(); contents(c) != holds || filled != (holds != "") || !errors.Is(err, cause) {
				t.Fatalf("it holds %q with the error %v, want %q and %v", contents(c), err, holds, cause)
			}
		}
		go c.Run(t.Context())
		expect("", refusal)

		lists <- list("9", "a@5")
		watcher := <-watchers
		watcher.Add(versioned("b@10"))
		expect("a@5 b@10", nil)

		watcher.Error(&apierrors.NewResourceExpired("too old").ErrStatus)
		expect("a@5 b@10", refusal)
		lists <- list("20", "b@15")
		expect("b@15", nil)
	})
}
