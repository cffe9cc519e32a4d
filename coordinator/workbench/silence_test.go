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

// longTimers lets a test fire the page's long timers, so that it need not wait for them.
const longTimers = `{
	const [set, clear, pending] = [setTimeout, clearTimeout, new Map()];
	window.setTimeout = (fire, ms) => {
		if (ms < 20000) return set(fire, ms);
		const id = set(() => {});
		pending.set(id, fire);
		return id;
	};
	window.clearTimeout = (id) => (pending.delete(id), clear(id));
	window.fireLongTimers = () => [...pending.values()].map((fire) => fire()).length;
	true
}`

// hangingWriter keeps a response open, and drops what is written to it while hung is set.
type hangingWriter struct {
	http.ResponseWriter
	hung *atomic.Bool
}

func (w hangingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w hangingWriter) Write(data []byte) (int, error) {
	if w.hung.Load() {
		return len(data), nil
	}
	return w.ResponseWriter.Write(data)
}

func TestItNoticesAStreamThatHangs(t *testing.T) {
	t.Parallel()
	s, _ := startServer(t, config.Config{Pools: []config.Pool{releasePool("ci", 2)}})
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
			w = hangingWriter{w, &hung}
		}
		s.server.Config.Handler.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { front.CloseClientConnections(); front.Close() })

	s.ask(lease.Request{Pool: "ci", Job: "before"})
	b := openTab(t, front.URL)
	b.refusalsExpected.Store(true)
	b.awaitText("#connection", "live")
	eval[bool](b, longTimers)
	b.visit("#/pools/ci")
	b.awaitText(".tile", "before")
	b.awaitText("#events", "before")
	b.awaitText("#connection", "live")

	hung.Store(true)
	s.ask(lease.Request{Pool: "ci", Job: "meanwhile"})
	assert.Equal(t, 1, eval[int](b, "fireLongTimers()"), "one timer watches the stream")
	b.awaitText("#notice", "Stale", "silent")
	b.awaitText(".tile", "meanwhile")
	assert.Contains(t, eval[string](b, "document.title"), "STALE", "polling does not make up for the events")

	close(healed)
	b.awaitText("#events", "meanwhile")
	b.awaitText("#connection", "live")
	assert.Equal(t, []string{"meanwhile", "before"}, b.texts("#events a"), "the new stream has no gap and no repeat")
	assert.Empty(t, b.text("#notice"))
}
