// Package workbench is the web page that shows who holds each slot, who waits and why, how jobs
// ended, what was used, and what froze a pool.
//
// The page is static and holds no data. It reads the public API from the browser with the visitor's
// own token, so it can show nothing that the visitor could not fetch, and do nothing that the
// visitor's grants do not allow. It cannot unfreeze a pool.
// It loads nothing from another origin, and its Content-Security-Policy makes the browser refuse to
// turn any string into markup.
package workbench

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"time"

	"github.com/leasehold-dev/leasehold/internal/runbook"
)

//go:embed index.html assets
var files embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// mediaTypes is spelled out because a host's own table may call a script text/plain, which
// browsers refuse to load as a module.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".md":   "text/markdown; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Handler serves the page at / and its files under /assets/. The page expects the API at v1/
// beside it, so both may sit behind one path prefix.
func Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", serveFile("index.html"))
	mux.Handle("GET /assets/runbook.md", serve("runbook.md", []byte(runbook.Markdown())))
	assets, _ := fs.Glob(files, "assets/*") // The pattern is well-formed.
	for _, name := range assets {
		mux.Handle("GET /"+name, serveFile(name))
	}
	return mux
}

func serveFile(name string) http.HandlerFunc {
	content, _ := files.ReadFile(name) // The name is that of an embedded file.
	return serve(name, content)
}

func serve(name string, content []byte) http.HandlerFunc {
	tag := fmt.Sprintf(`"%x"`, sha256.Sum256(content))
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Type", mediaTypes[path.Ext(name)])
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		// Revalidating each time keeps a browser from mixing the modules of two releases.
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", tag)
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	}
}
