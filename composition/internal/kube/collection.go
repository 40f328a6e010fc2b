package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// longPage is so many objects that a restart makes one request for each kind.
const longPage = 25000

// List returns one page. That is longer than was asked for, if the server can send it in time.
func (c Collection) List(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if options.Limit > 0 && options.Continue == "" {
		long := options
		long.Limit = longPage
		if list, err := c.page(ctx, long); !errors.Is(err, context.DeadlineExceeded) && !apierrors.IsTimeout(err) {
			return list, err
		}
	}
	return c.page(ctx, options)
}

// page decodes each object as it arrives.
func (c Collection) page(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := c.request(options).Stream(ctx)
	if err != nil {
		return nil, err
	}
	reply, list := newStream(body, c.Decode), &internalversion.List{}
	defer reply.Close()
	reply.in.ReadMapCB(func(in *jsoniter.Iterator, key string) bool {
		switch key {
		case "metadata":
			err = DecodeInto(in.SkipAndReturnBytes(), &list.ListMeta)
		case "items":
			in.ReadArrayCB(func(in *jsoniter.Iterator) bool {
				var item runtime.Object
				item, err = c.item(in.SkipAndReturnBytes())
				list.Items = append(list.Items, item)
				return err == nil && in.Error == nil
			})
		default:
			in.Skip()
		}
		return err == nil && in.Error == nil
	})
	if reply.in.Error != nil {
		err = errNotAnObject
	}
	if err = cmp.Or(reply.broken, err); err != nil {
		return nil, fmt.Errorf("reading the list: %w", err)
	}
	return list, nil
}

func (c Collection) item(encoded []byte) (runtime.Object, error) {
	item, err := c.Decode(encoded)
	if err != nil {
		return nil, err
	}
	// The items of a built-in kind's list do not name it.
	if item.GetObjectKind().SetGroupVersionKind(c.Kind.GroupVersionKind); c.Keep != nil {
		return c.Keep(item)
	}
	return item, nil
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
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcherWithLogger(klog.FromContext(ctx), newStream(body, c.Decode), reporter), nil
}

// stream is a reply that is decoded as it arrives. That of a watch is its watch.Decoder.
type stream struct {
	io.ReadCloser

	decode Decoder
	in     *jsoniter.Iterator
	// broken is why the body has ended, which the iterator would report as bad syntax.
	broken error
}

func newStream(body io.ReadCloser, decode Decoder) *stream {
	s := &stream{ReadCloser: body, decode: decode}
	s.in = jsoniter.Parse(jsoniter.ConfigDefault, s, 16<<10)
	return s
}

func (s *stream) Read(into []byte) (n int, err error) {
	if n, err = s.ReadCloser.Read(into); n == 0 {
		s.broken = err
	}
	return n, err
}

func (s *stream) Close() { _ = s.ReadCloser.Close() } // nothing was written

func (s *stream) Decode() (watch.EventType, runtime.Object, error) {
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
