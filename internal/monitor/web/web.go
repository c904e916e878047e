// Package web serves the dashboard: pages that are complete as the server sends
// them, and a script that keeps them current.
package web

import (
	"bytes"
	"embed"
	"fmt"
	"hash/crc32"
	"html/template"
	"io/fs"
	"net/http"
	"time"

	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/names"
)

// Options are what the pages know of the program.
type Options struct {
	Version string
	// Prefix is the path at which people reach the pages, with no slash at its end. It may be empty.
	Prefix string
}

// policy allows no inline script or style, and nothing from another origin.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'self'; frame-ancestors 'self'"

var (
	//go:embed assets templates
	files embed.FS

	// Templates pass whatever came from a broker through "text", since HTML
	// escaping leaves line breaks and reordering marks as they are.
	functions = template.FuncMap{
		"text": names.Printable, "capital": phrase.Capital, "sentence": phrase.Sentence, "when": when, "exactly": exactly,
	}
	templates = template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/*"))
)

type site struct {
	board   *board.Board
	version string
	prefix  string
	// assetsVersion changes with the embedded files, so that browsers may keep assets for good.
	assetsVersion string
}

// Handler serves the pages and "/assets/". Every link is relative, so it
// works under any prefix that is stripped before it.
func Handler(b *board.Board, o Options) http.Handler {
	s := &site{board: b, version: o.Version, prefix: o.Prefix, assetsVersion: assetsChecksum()}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", s.list)
	mux.HandleFunc("GET /group", s.group)
	mux.HandleFunc("GET /incidents", s.incidents)
	mux.HandleFunc("GET /incident", s.incident)
	mux.HandleFunc("GET /silences", s.silences)
	mux.HandleFunc("POST /silences", s.addSilence)
	mux.HandleFunc("POST /unsilence", s.endSilence)
	mux.HandleFunc("GET /group/{name...}", byPath("group", "group", "./"))
	mux.HandleFunc("GET /groups/{name...}", byPath("group", "group", "./"))
	mux.HandleFunc("GET /groups", byPath("group", "group", "./"))
	mux.HandleFunc("GET /incident/{name...}", byPath("incident", "id", "incidents"))
	mux.HandleFunc("GET /incidents/{name...}", byPath("incident", "id", "incidents"))
	mux.HandleFunc("GET /", s.noSuchPage)
	mux.HandleFunc("GET /assets/{name}", s.asset)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func assetsChecksum() string {
	sum := crc32.NewIEEE()
	paths, _ := fs.Glob(files, "*/*") // Embedded files cannot fail to be read.
	for _, path := range paths {
		data, _ := files.ReadFile(path)
		sum.Write(data)
	}
	return fmt.Sprintf("%08x", sum.Sum32())
}

func (s *site) asset(w http.ResponseWriter, r *http.Request) {
	data, err := files.ReadFile("assets/" + r.PathValue("name"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	if r.URL.Query().Get("v") == s.assetsVersion {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeContent(w, r, r.PathValue("name"), time.Time{}, bytes.NewReader(data))
}

// frame is what every page has around its content.
type frame struct {
	Title, Version, AssetsVersion string
	// Measured is when the oldest of the figures was taken; zero if none was.
	Measured time.Time
	// AgeMillis lets the script tell the age without trusting the browser's clock.
	AgeMillis, RefreshMillis int64
	Stale                    bool
	Sight                    sight
	// Base is what links resolve against, where the page's own address will not do.
	Base    string
	Notices []notice
	// StoreProblem is shown after the Notices.
	StoreProblem string
	// Section is the header's link that the page lies under. That of the groups is empty.
	Section string
	// AnySilence adds their link to the header.
	AnySilence bool
	// Still is for the answer to a form, which cannot be fetched again.
	Still bool
	// Noun is what the page calls the things that it lists.
	Noun phrase.Noun
}

func (s *site) frame(title string, noun phrase.Noun, clusters ...board.Cluster) frame {
	const fastest, slowest = time.Second, 5 * time.Second
	f := frame{Title: title, Noun: noun, Version: s.version, AssetsVersion: s.assetsVersion, Sight: sightOf(clusters)}
	view := s.board.View()
	f.StoreProblem, f.AnySilence = view.StoreProblem, len(view.Silences.All) > 0
	refresh := slowest
	for _, c := range clusters {
		refresh, f.Stale = min(refresh, c.Interval), f.Stale || c.Stale
		switch {
		case c.Rounds == 0:
			refresh = fastest
		case f.Measured.IsZero() || c.Report.ObservedAt.Before(f.Measured):
			f.Measured = c.Report.ObservedAt.UTC()
			f.AgeMillis = max(time.Since(f.Measured), 0).Milliseconds()
		}
	}
	f.RefreshMillis = max(refresh, fastest).Milliseconds()
	return f
}

func when(at time.Time) string { return at.UTC().Format(dayAndTime) }

func render(w http.ResponseWriter, status int, name string, page any) {
	var body bytes.Buffer
	if err := templates.ExecuteTemplate(&body, name, page); err != nil {
		http.Error(w, "render the page: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // It fails only if the browser has gone.
}
