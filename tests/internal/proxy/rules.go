package proxy

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// Rules choose what goes wrong. Each may be nil, and is called concurrently.
type Rules struct {
	// Request is asked about each request, before anything is sent on.
	Request func(Request) Fault
	// Event is asked about each change that a watch shows. Bookmarks, and the
	// objects of a streamed list, always pass.
	Event func(watch Request) EventFault
	// Narrow hides objects from a list or a watch, so that several clients can
	// each have a part of one cluster.
	Narrow func(Request) Selectors
	// Redirect returns the namespace to send a request to in place of its own, or "". The body
	// is not changed, so the client can update what it has read there, but create nothing.
	Redirect func(Request) string
}

// Request describes a request in the words of the audit log.
type Request struct {
	// Verb is get, list, watch, create, update, patch, delete or deletecollection.
	Verb string
	// Resource is the plural, or the path of a request for discovery.
	Resource                     string
	Subresource, Namespace, Name string
	// Body is what the client has sent.
	Body string
}

// Writes says whether the request can change anything.
func (r Request) Writes() bool { return !slices.Contains([]string{"get", "list", "watch"}, r.Verb) }

func (r Request) String() string {
	return r.Verb + " " + path.Join(r.Resource, r.Name, r.Subresource)
}

// Fault is what happens to a request. The zero value lets it through.
type Fault struct {
	// Delay comes before all else.
	Delay time.Duration
	// Hold, in place of a Delay, keeps the request until the channel is closed. A write is then
	// sent on even if its client has gone, like one that was stuck in the network.
	Hold <-chan struct{}
	// Drop breaks the request off, and sends nothing on.
	Drop bool
	// Status is the code of an error to answer with. Unless LoseReply is set,
	// nothing is sent on.
	Status int
	// Message is the text of that error, such as a webhook's. It may be empty.
	Message string
	// LoseReply sends the request on, and then breaks it off or answers with Status.
	LoseReply bool
	// After is called when the server has answered, before the client hears of it.
	After func()
}

// EventFault is what happens to a watch event. The zero value lets it through.
type EventFault struct {
	// Delay holds back the event, and with it those that follow.
	Delay time.Duration
	// Cut drops the event and breaks the watch off.
	Cut bool
	// Expire drops the event and ends the watch with 410, so that the client lists.
	Expire bool
	// Rewrite, if set, changes the event's JSON.
	Rewrite func(string) string
}

// Selectors are added to those of a request. Any may be empty.
type Selectors struct {
	Label, Field string
	// NamePrefix is for objects that no selector can pick. The proxy applies it to the
	// reply, so a page may come out short.
	NamePrefix string
}

func (s Selectors) addTo(query url.Values) url.Values {
	for key, selector := range map[string]string{"labelSelector": s.Label, "fieldSelector": s.Field} {
		if selector != "" {
			query.Set(key, strings.TrimPrefix(query.Get(key)+","+selector, ","))
		}
	}
	return query
}

var requestInfo = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func describe(in *http.Request) Request {
	info, err := requestInfo.NewRequestInfo(in)
	if err != nil || !info.IsResourceRequest {
		return Request{Verb: strings.ToLower(in.Method), Resource: in.URL.Path}
	}
	return Request{Verb: info.Verb, Resource: info.Resource, Subresource: info.Subresource, Namespace: info.Namespace, Name: info.Name}
}
