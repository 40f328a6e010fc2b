package webhook

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"

	"golang.org/x/sync/singleflight"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/composition/internal/conversion"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
)

// maxReview is the size of the largest request. The API server sends a whole list as one.
const maxReview = 256 << 20

// review is a ConversionReview whose objects are decoded.
type review struct {
	metav1.TypeMeta `json:",inline"`

	Request  *request  `json:"request,omitempty"`
	Response *response `json:"response,omitempty"`
}

type request struct {
	UID               types.UID         `json:"uid"`
	DesiredAPIVersion string            `json:"desiredAPIVersion"`
	Objects           []json.RawMessage `json:"objects"`
}

type response struct {
	UID              types.UID         `json:"uid"`
	ConvertedObjects []json.RawMessage `json:"convertedObjects"`
	Result           metav1.Status     `json:"result"`
}

// converters answers reviews, and keeps the converter of each CRD.
type converters struct {
	client client.Reader
	// known maps the name of a CRD to its *loaded.
	known   sync.Map
	loading singleflight.Group
}

type loaded struct {
	path      string
	converter *conversion.Converter
}

func (c *converters) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /convert/{crd}/{digest}", c.answer)
	return mux
}

func (c *converters) answer(w http.ResponseWriter, r *http.Request) {
	converter, err := c.converterFor(r.Context(), r.PathValue("crd"), r.URL.Path)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	var asked review
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxReview))
	if err != nil || json.Unmarshal(body, &asked) != nil || asked.Request == nil {
		http.Error(w, "the body is not a ConversionReview", http.StatusBadRequest)
		return
	}
	answer := &response{UID: asked.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	answer.ConvertedObjects, err = convertAll(r.Context(), converter, asked.Request)
	if err != nil {
		answer.Result = metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review{TypeMeta: asked.TypeMeta, Response: answer}) // the API server reports a broken reply
}

// convertAll decodes one object at a time, so that a long list takes little more memory than its text.
func convertAll(ctx context.Context, converter *conversion.Converter, asked *request) ([]json.RawMessage, error) {
	converted := make([]json.RawMessage, len(asked.Objects))
	for i, text := range asked.Objects {
		var object map[string]any
		if err := cmp.Or(ctx.Err(), kjson.Unmarshal(text, &object)); err != nil {
			return nil, err
		}
		result, err := converter.Convert(object, conversion.VersionOf(asked.DesiredAPIVersion))
		if err == nil {
			converted[i], err = json.Marshal(result.Object)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", kube.NewObject(object).Ref(), err)
		}
	}
	return converted, nil
}

// converterFor reads a CRD only when the API server asks at another path than before. An API server
// that has yet to see an edit of the CRD gets the new converter.
func (c *converters) converterFor(ctx context.Context, name, path string) (*conversion.Converter, error) {
	if known, ok := c.known.Load(name); ok && known.(*loaded).path == path {
		return known.(*loaded).converter, nil
	}
	converter, err, _ := c.loading.Do(path, func() (any, error) {
		reading, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
		defer cancel()
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := c.client.Get(reading, client.ObjectKey{Name: name}, crd); err != nil {
			return nil, fmt.Errorf("reading the CRD %s: %w", name, err)
		}
		converter, err := conversion.New(crd)
		if converter == nil {
			return nil, cmp.Or(err, fmt.Errorf("the CRD %s has no conversions of Segue's", name))
		}
		c.known.Store(name, &loaded{path: crdschema.WebhookPath(crd), converter: converter})
		return converter, nil
	})
	if err != nil {
		return nil, err
	}
	return converter.(*conversion.Converter), nil
}
