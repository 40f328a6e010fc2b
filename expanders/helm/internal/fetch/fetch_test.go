package fetch

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/segue-project/segue/internal/testutil/charttest"
)

// stalled returns a source whose server answers once release is closed.
func stalled(t *testing.T, release <-chan struct{}) (*charttest.Server, Source, Access) {
	t.Helper()
	server := charttest.NewServer()
	t.Cleanup(server.Close)
	server.Override(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
			_, _ = w.Write([]byte("chart"))
		case <-r.Context().Done():
		}
	})
	source, err := NewSource(server.URL+"/app.tgz", "", charttest.Digest([]byte("chart")))
	if err != nil {
		t.Fatal(err)
	}
	return server, source, Access{authorities: server.CA()}
}

func TestCallersShareAFetchThatOutlivesThem(t *testing.T) {
	release := make(chan struct{})
	server, source, access := stalled(t, release)
	fetcher := New()
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	for range 5 {
		if _, err := fetcher.Fetch(gone, source, access); err == nil {
			t.Fatal("a caller that gave up got an archive")
		}
	}
	close(release)
	if archive, err := fetcher.Fetch(t.Context(), source, access); err != nil || string(archive.Data) != "chart" {
		t.Fatalf("got %q, %v", archive.Data, err)
	}
	if requests := server.Requests(); len(requests) != 1 {
		t.Errorf("got the requests %v, want one", requests)
	}
}

func TestTimeout(t *testing.T) {
	_, source, access := stalled(t, nil)
	fetcher := New()
	fetcher.timeout = 50 * time.Millisecond
	if _, err := fetcher.Fetch(t.Context(), source, access); err == nil || !strings.HasSuffix(err.Error(), "the download timed out") {
		t.Errorf("got %v", err)
	}
}

func TestCacheDropsWhatWasUsedLongestAgo(t *testing.T) {
	c := &cache{limit: 25}
	c.put("a", make([]byte, 10))
	c.put("b", make([]byte, 10))
	c.put("b", make([]byte, 10))
	c.get("a")
	c.put("c", make([]byte, 10))
	for key, want := range map[string]bool{"a": true, "b": false, "c": true} {
		if _, found := c.get(key); found != want {
			t.Errorf("%s: found is %t", key, found)
		}
	}
}
