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
	"k8s.io/apimachinery/pkg/types"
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
	// Keep, if set, reduces each listed object to what the cache keeps, so that a long
	// list is never in memory in full.
	Keep func(runtime.Object) (runtime.Object, error)
	// Known, if set, returns the cache's own copy of an object if it has that version, or else
	// nil. The event of a write is then not decoded, since its reply has been.
	Known func(key types.NamespacedName, version string) runtime.Object
}

func (c Collection) request(options metav1.ListOptions) *rest.Request {
	return c.Client.forKind(c.Client.rest.Get(), c.Kind, c.Namespace).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// largePageSize is large enough that a restart usually lists each kind in one request.
const largePageSize = 25000

// List returns one page. For the first page it asks for largePageSize objects, and falls
// back to the caller's limit if that times out.
func (c Collection) List(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if options.Limit > 0 && options.Continue == "" {
		large := options
		large.Limit = largePageSize
		if list, err := c.page(ctx, large); !errors.Is(err, context.DeadlineExceeded) && !apierrors.IsTimeout(err) {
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
	reply := newStream(body, c.Decode)
	defer reply.Close()
	list := &internalversion.List{}
	reply.in.ReadMapCB(func(in *jsoniter.Iterator, key string) bool {
		switch key {
		case "metadata":
			err = DecodeInto(in.SkipAndReturnBytes(), &list.ListMeta)
		case "items":
			in.ReadArrayCB(func(in *jsoniter.Iterator) bool {
				var item runtime.Object
				reply.event = in.SkipAndAppendBytes(reply.event[:0])
				item, err = c.item(reply.event)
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
	if err = cmp.Or(reply.readErr, err); err != nil {
		return nil, fmt.Errorf("reading the list: %w", err)
	}
	return list, nil
}

func (c Collection) item(encoded []byte) (runtime.Object, error) {
	item, err := c.Decode(encoded)
	if err != nil {
		return nil, err
	}
	// The items in a built-in kind's list have no apiVersion or kind.
	item.GetObjectKind().SetGroupVersionKind(c.Kind.GroupVersionKind)
	if c.Keep != nil {
		return c.Keep(item)
	}
	return item, nil
}

// Watch follows the collection until ctx ends or the server hangs up.
func (c Collection) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	body, err := c.request(options).Stream(ctx)
	if net.IsProbableEOF(err) || net.IsTimeout(err) {
		return watch.NewEmptyWatch(), nil // the reflector resumes from its last resource version
	} else if err != nil {
		return nil, err
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	events := newStream(body, c.Decode)
	events.known = c.Known
	return watch.NewStreamWatcherWithLogger(klog.FromContext(ctx), events, reporter), nil
}

// stream is a response body that is decoded as it arrives. For a watch it implements
// watch.Decoder.
type stream struct {
	io.ReadCloser

	decode Decoder
	known  func(key types.NamespacedName, version string) runtime.Object
	// event is the buffer for one object. No decoder keeps it.
	event []byte
	in    *jsoniter.Iterator
	// readErr is the error that ended the body. The iterator would report it as a syntax
	// error.
	readErr error
}

func newStream(body io.ReadCloser, decode Decoder) *stream {
	s := &stream{ReadCloser: body, decode: decode}
	s.event = []byte{} // the iterator takes nil to mean that it is not capturing
	s.in = jsoniter.Parse(jsoniter.ConfigDefault, s, 16<<10)
	return s
}

func (s *stream) Read(into []byte) (n int, err error) {
	n, err = s.ReadCloser.Read(into)
	if n == 0 {
		s.readErr = err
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
			s.event = in.SkipAndAppendBytes(s.event[:0])
			encoded = s.event
		default:
			in.Skip()
		}
		return in.Error == nil
	})
	switch {
	case s.readErr != nil:
		return "", nil, s.readErr
	case s.in.Error != nil:
		return "", nil, errors.New("the watch has sent something other than an event")
	case action == watch.Error:
		status := &metav1.Status{}
		return action, status, DecodeInto(encoded, status)
	}
	if s.known != nil && (action == watch.Added || action == watch.Modified) {
		if object := s.known(identityOf(encoded)); object != nil {
			return action, object, nil
		}
	}
	object, err := s.decode(encoded)
	return action, object, err
}
