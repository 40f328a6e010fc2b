package proxy

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// onlyJSON keeps of an Accept header the types in which an event is one line.
func onlyJSON(accept string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(accept, ","), func(mediaType string) bool {
		return !strings.HasPrefix(strings.TrimSpace(mediaType), "application/json")
	}), ",")
}

// stream passes a watch on, event by event.
func (p *Proxy) stream(w http.ResponseWriter, in *http.Request, request Request, namePrefix string, events io.Reader) {
	listing := in.URL.Query().Get("sendInitialEvents") == "true"
	for lines := bufio.NewReader(events); http.NewResponseController(w).Flush() == nil; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return
		}
		var event struct {
			Type   watch.EventType
			Object struct {
				Metadata struct {
					Name        string
					Annotations map[string]string
				}
			}
		}
		if err != nil || json.Unmarshal(line, &event) != nil {
			hangUp()
		}
		var fault EventFault
		switch {
		case event.Type == watch.Bookmark:
			listing = listing && event.Object.Metadata.Annotations[metav1.InitialEventsAnnotationKey] != "true"
		case event.Type == watch.Error:
		case !strings.HasPrefix(event.Object.Metadata.Name, namePrefix):
			continue
		case !listing && p.rules.Event != nil:
			fault = p.rules.Event(request)
		}
		if !pause(in.Context(), fault.Delay) || fault.Cut {
			hangUp()
		}
		if fault.Expire {
			expired := statusOf(apierrors.NewResourceExpired("too old resource version: expired by the proxy"))
			_ = json.NewEncoder(w).Encode(map[string]any{"type": watch.Error, "object": expired}) // the client may have gone
			return
		}
		if fault.Rewrite != nil {
			line = []byte(fault.Rewrite(string(line)))
		}
		if _, err := w.Write(line); err != nil {
			return
		}
	}
}
