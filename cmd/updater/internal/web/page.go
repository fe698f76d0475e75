package web

import (
	"embed"
	"net/http"
)

//go:embed page
var page embed.FS

// contentPolicy lets the page load only its own files, and never turn text into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

func mountPage(mux *http.ServeMux) {
	mux.Handle("GET /page/{file}", http.FileServerFS(page))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, page, "page/index.html")
	})
}
