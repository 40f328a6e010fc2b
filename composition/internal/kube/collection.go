package kube

import (
	"context"
	"errors"
	"io"
	"net/http"

	jsoniter "github.com/json-iterator/go"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// Collection is the objects of a kind, as a reflector lists and watches them.
type Collection struct {
	Client *Client
	Kind   Kind
	// Namespace is empty for all.
	Namespace string
	Decode    Decoder
	// Keep, if set, gives what is kept of each listed object, so that a long list is
	// never in memory whole.
	Keep func(runtime.Object) (runtime.Object, error)
}

func (c Collection) request(options metav1.ListOptions) *rest.Request {
	return c.Client.at(c.Client.rest.Get(), c.Kind, c.Namespace).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// List returns one page.
func (c Collection) List(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	body, err := sendForBody(ctx, c.request(options))
	if err != nil {
		return nil, err
	}
	var page struct {
		Metadata metav1.ListMeta       `json:"metadata"`
		Items    []jsoniter.RawMessage `json:"items"`
	}
	if jsoniter.Unmarshal(body, &page) != nil {
		return nil, errNotAnObject
	}
	list := &internalversion.List{ListMeta: page.Metadata, Items: make([]runtime.Object, len(page.Items))}
	for i, encoded := range page.Items {
		item, err := c.Decode(encoded)
		if err != nil {
			return nil, err
		}
		// The items of a built-in kind's list do not name it.
		if item.GetObjectKind().SetGroupVersionKind(c.Kind.GroupVersionKind); c.Keep != nil {
			if item, err = c.Keep(item); err != nil {
				return nil, err
			}
		}
		list.Items[i] = item
	}
	return list, nil
}

// Watch follows the collection until ctx ends or the server hangs up.
func (c Collection) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	body, err := c.request(options).Stream(ctx)
	if net.IsProbableEOF(err) || net.IsTimeout(err) {
		return watch.NewEmptyWatch(), nil // the reflector takes it up again where it was
	} else if err != nil {
		return nil, err
	}
	events := &eventStream{ReadCloser: body, decode: c.Decode}
	events.in = jsoniter.Parse(jsoniter.ConfigDefault, events, 16<<10)
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcherWithLogger(klog.FromContext(ctx), events, reporter), nil
}

// eventStream is the watch.Decoder of a watch's body.
type eventStream struct {
	io.ReadCloser

	decode Decoder
	in     *jsoniter.Iterator
	// broken is why the body has ended, which the iterator would report as bad syntax.
	broken error
}

func (s *eventStream) Read(into []byte) (n int, err error) {
	if n, err = s.ReadCloser.Read(into); n == 0 {
		s.broken = err
	}
	return n, err
}

func (s *eventStream) Close() { _ = s.ReadCloser.Close() } // nothing was written

func (s *eventStream) Decode() (watch.EventType, runtime.Object, error) {
	var action watch.EventType
	var encoded []byte
	s.in.ReadMapCB(func(in *jsoniter.Iterator, key string) bool {
		switch key {
		case "type":
			action = watch.EventType(in.ReadString())
		case "object":
			encoded = in.SkipAndReturnBytes()
		default:
			in.Skip()
		}
		return in.Error == nil
	})
	switch {
	case s.broken != nil:
		return "", nil, s.broken
	case s.in.Error != nil:
		return "", nil, errors.New("the watch has sent something other than an event")
	case action == watch.Error:
		status := &metav1.Status{}
		return action, status, DecodeInto(encoded, status)
	}
	object, err := s.decode(encoded)
	return action, object, err
}
