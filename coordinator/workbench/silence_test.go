package workbench_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

// longTimers lets a test ring the page's long timers, so that it need not wait for them.
const longTimers = `{
	const [set, clear, pending] = [setTimeout, clearTimeout, new Map()];
	window.setTimeout = (ring, ms) => {
		if (ms < 20000) return set(ring, ms);
		const id = set(() => {});
		pending.set(id, ring);
		return id;
	};
	window.clearTimeout = (id) => (pending.delete(id), clear(id));
	window.ringLongTimers = () => [...pending.values()].map((ring) => ring()).length;
	true
}`

// swallower keeps a response open, and drops what is written to it while hung is set.
type swallower struct {
	http.ResponseWriter
	hung *atomic.Bool
}

func (w swallower) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w swallower) Write(data []byte) (int, error) {
	if w.hung.Load() {
		return len(data), nil
	}
	return w.ResponseWriter.Write(data)
}

func TestItNoticesAStreamThatHangs(t *testing.T) {
	t.Parallel()
	s, _ := startSite(t, config.Config{Pools: []config.Pool{releasePool("ci", 2)}})
	var hung atomic.Bool
	healed := make(chan struct{})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/v1/events":
		case hung.Load():
			select {
			case <-healed:
			case <-r.Context().Done():
			}
		default:
			w = swallower{w, &hung}
		}
		s.server.Config.Handler.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { front.CloseClientConnections(); front.Close() })

	s.ask(lease.Request{Pool: "ci", Job: "before"})
	b := openTab(t, front.URL)
	eval[bool](b, longTimers)
	b.visit("#/pools/ci")
	b.awaitText(".tile", "before")
	b.awaitText("#events", "before")
	b.awaitText("#pulse", "live")

	hung.Store(true)
	s.ask(lease.Request{Pool: "ci", Job: "meanwhile"})
	assert.Equal(t, 1, eval[int](b, "ringLongTimers()"), "one timer watches the stream")
	b.awaitText("#notice", "Stale", "silent")
	b.awaitText(".tile", "meanwhile")
	assert.Contains(t, eval[string](b, "document.title"), "STALE", "polling does not make up for the events")

	close(healed)
	b.awaitText("#events", "meanwhile")
	b.awaitText("#pulse", "live")
	assert.Equal(t, []string{"meanwhile", "before"}, b.texts("#events a"), "the new stream has no gap and no repeat")
	assert.Empty(t, b.text("#notice"))
}
