package kube

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// FuzzDecode compares with apimachinery, on JSON as a server would write it.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		`{}`, `{"":{"":[]}}`, `{"a":[1,-0,1.5,1e3,9007199254740993,9223372036854775808,null,true]}`,
		`{"k:{\"name\":\"a\"}":"\u003c\ud83d\ude00\n\\ é","a":{"b":[[],{}]}}`,
		`{"b":{"z":"a&b","y":"a>b","x":"\u2028\u007f\t"},"a":{"d":{"f":1,"e":2},"c":1e21},"B":"plain ~"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = decodeContent([]byte(text)) // whatever it is, it does not panic
		var want map[string]any
		if json.Unmarshal([]byte(text), &want) != nil || want == nil || !utf8.ValidString(text) {
			return
		}
		encoded, _ := json.Marshal(want)
		want = nil
		if err := json.Unmarshal(encoded, &want); err != nil {
			t.Fatal(err)
		}
		if got, err := decodeContent(encoded); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %#v, %v; want %#v", encoded, got, err, want)
		}
		// Stored digests are of the library's bytes.
		byLibrary, _ := json.Marshal(want)
		if got, err := Encode(want); err != nil || string(got) != string(byLibrary) {
			t.Errorf("%s is encoded as %s, %v", byLibrary, got, err)
		}
		for cut := range min(len(encoded), 200) {
			if got, err := decodeContent(encoded[:cut]); err == nil {
				t.Errorf("%s, which is cut short, gives %#v", encoded[:cut], got)
			}
		}
	})
}

func TestTheDigestOfFieldsIsAsItWasReleased(t *testing.T) {
	// The server does not sort these keys, and does not always escape as Go does.
	const stamp, fields = "2026-01-02T03:04:05Z", `{"f:spec":{"k:{\"name\":\"<a>\"}":{},".":{}},"f:data":{}}`
	var decoded any
	if err := json.Unmarshal([]byte(fields), &decoded); err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal([]any{decoded, stamp})
	want := fmt.Sprintf("%x", sha256.Sum256(append(text, '\n')))[:32]
	for range 2 { // the second time, the set is known
		object, err := decodeObject([]byte(`{"metadata":{"managedFields":[{"manager":"m","operation":"Apply","time":"` + stamp + `","fieldsV1":` + fields + `}]},"fieldsV1":{}}`))
		if err != nil || object.AppliedFields("m") != want || !reflect.DeepEqual(object.Object["fieldsV1"], map[string]any{}) {
			t.Errorf("got %#v, %v; want the digest %s", object, err, want)
		}
	}
}

func TestIdentityOf(t *testing.T) {
	for text, want := range map[string]string{
		`{"data":{"metadata":{"name":"x"}},"metadata":{"labels":{"name":"x"},"name":"a","namespace":"n","resourceVersion":"7"}}`: "n/a 7",
		`{"metadata":{"name":"a","resourceVersion":"7","uid":"u"},"spec":{"namespace":"x"}}`:                                     "/a 7",
		`{"metadata":null}`: "/ ",
	} {
		if key, version := identityOf([]byte(text)); key.String()+" "+version != want {
			t.Errorf("%s: got %s %s, want %s", text, key, version, want)
		}
	}
}

func TestWatch(t *testing.T) {
	large := `{"type":"ADDED","object":{"metadata":{"name":"a"},"data":"` + strings.Repeat("x", 100<<10) + `"}}` + "\n"
	for name, test := range map[string]struct{ body, want string }{
		"events":         {large + `{"object":{"metadata":{"name":"b"}}, "type":"DELETED"}`, "ADDED a;DELETED b;"},
		"an expiry":      {`{"type":"ERROR","object":{"kind":"Status","status":"Failure","reason":"Expired","code":410}}`, "Expired;"},
		"half an event":  {large + large[:50<<10], "ADDED a;"},
		"something else": {"<html>", "InternalError;"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, test.body) }))
		client, err := NewClient(&rest.Config{Host: server.URL}, server.Client())
		if err != nil {
			t.Fatal(err)
		}
		watcher, err := Collection{Client: client, Kind: Secrets, Decode: Decode}.Watch(t.Context(), metav1.ListOptions{})
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for event := range watcher.ResultChan() {
			if event.Type != watch.Error {
				got += string(event.Type) + " " + event.Object.(*Object).GetName() + ";"
			} else if status, ok := errors.AsType[*apierrors.StatusError](apierrors.FromObject(event.Object)); ok {
				got += string(status.ErrStatus.Reason) + ";"
			}
		}
		server.Close()
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestList(t *testing.T) {
	whole := `{"items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"},"data":"` + strings.Repeat("x", 50<<10) + `"}],"metadata":{"resourceVersion":"7"}}`
	for name, test := range map[string]struct {
		body string
		// slow says that the server cannot send a long page in time.
		slow bool
		want string
	}{
		"whole":            {body: whole, want: "25000;Secret a;Secret b;7"},
		"empty":            {body: `{"metadata":{"resourceVersion":"7"},"items":null}`, want: "25000;7"},
		"in shorter pages": {body: whole, slow: true, want: "25000;500;Secret a;Secret b;7"},
		"cut in an item":   {body: whole[:20<<10], want: "25000;error"},
		"cut after one":    {body: whole[:strings.Index(whole, "}},")+2], want: "25000;error"},
		"cut at the end":   {body: whole[:len(whole)-1], want: "25000;error"},
	} {
		limits := make(chan string, 2)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			limits <- r.FormValue("limit")
			if test.slow && r.FormValue("limit") != "500" {
				w.WriteHeader(http.StatusGatewayTimeout)
				return
			}
			_, _ = io.WriteString(w, test.body)
		}))
		client, err := NewClient(&rest.Config{Host: server.URL}, server.Client())
		if err != nil {
			t.Fatal(err)
		}
		list, err := Collection{Client: client, Kind: Secrets, Decode: Decode}.List(t.Context(), metav1.ListOptions{Limit: 500})
		server.Close()
		got := ""
		for len(limits) > 0 {
			got += <-limits + ";"
		}
		if page, ok := list.(*internalversion.List); err != nil || !ok {
			got += "error"
		} else {
			for _, item := range page.Items {
				got += item.(*Object).Ref().String() + ";"
			}
			got += page.ResourceVersion
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
