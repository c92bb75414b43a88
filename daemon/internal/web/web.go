// Package web serves the live page and the metrics. It changes no campaign, and does
// its work when asked: unwatched, it notes a few counts every other second.
package web

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/shmproto/sourceview"
	"github.com/dsssched/dsssched/shmproto/status"
)

//go:embed assets
var assets embed.FS

const (
	// maxConnections keeps visitors from taking the descriptors that fuzzers need.
	maxConnections = 64

	// loadRoute is the one route that does more than read.
	loadRoute = "/page/load"

	// With Trusted Types required and no policy allowed, the browser itself refuses
	// to read any string as HTML.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; " +
		"trusted-types 'none'"
)

// Config is what a server shows, and where.
type Config struct {
	Address   string // PORT, :PORT or HOST:PORT
	State     string // the folder that keeps the charts' history, or ""
	Campaigns *campaign.Registry
	Status    func() *status.Document
	Log       *slog.Logger
}

// Server is the page and the metrics on one address.
type Server struct {
	config   Config
	listener net.Listener
	names    hostNames
	history  *history
	atlas    atlas
	outputs  outputs
	// farewells counts the pages that wait for the daemon's end.
	farewells atomic.Int32
}

// Listen claims the address. Serve must follow.
func Listen(config Config) (*Server, error) {
	host, port, err := splitAddress(config.Address)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%w; name another address, or port 0 for any free one", err)
	}
	bound := listener.Addr().(*net.TCPAddr).IP
	s := &Server{config: config, listener: listener, names: namesOf(host, bound)}
	s.history = openHistory(config.State, config.Log)
	if bound.IsLoopback() {
		config.Log.Info("serving the live page", "url", s.URL())
	} else {
		config.Log.Warn("serving the live page, and any source on it, to other machines with no password",
			"url", s.URL(), "address", listener.Addr())
	}
	return s, nil
}

// URL returns the page's address.
func (s *Server) URL() string {
	_, port, _ := net.SplitHostPort(s.listener.Addr().String())
	return "http://" + net.JoinHostPort(s.names[0], port) + "/"
}

// Serve answers until ctx ends, and returns when no request is using a campaign.
func (s *Server) Serve(ctx context.Context) {
	var answering sync.RWMutex
	routes := s.routes(ctx)
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if answering.TryRLock() {
				defer answering.RUnlock()
				s.guard(routes, w, r)
			}
		}),
		ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 30 * time.Second,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(s.config.Log.Handler(), slog.LevelWarn),
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		err := server.Serve(netutil.LimitListener(s.listener, maxConnections))
		if !errors.Is(err, http.ErrServerClosed) {
			s.config.Log.Warn("the live page has stopped; scheduling goes on", "error", err)
		}
	})
	s.history.follow(ctx, s.config.Campaigns)
	_ = server.Close()
	serving.Wait()
	answering.Lock() // for good: Close does not wait for handlers
}

func (s *Server) routes(ctx context.Context) http.Handler {
	files, _ := fs.Sub(assets, "assets")
	mux := http.NewServeMux()
	mux.Handle("/{$}", http.FileServerFS(files))
	mux.Handle("/page/{file}", http.StripPrefix("/page", http.FileServerFS(files)))
	mux.HandleFunc("/page/state", s.serveState)
	mux.Handle("/page/map", s.viewing(s.serveMap))
	mux.Handle("/page/seed", s.viewing(s.serveSeed))
	mux.Handle("/page/search", s.viewing(s.serveSearch))
	mux.Handle("/page/reach", s.viewing(s.serveReach))
	mux.HandleFunc("/page/source", s.serveSource)
	mux.Handle("/page/sourceview.js", serveText("text/javascript", sourceview.Script))
	mux.Handle("/page/sourceview.css", serveText("text/css", sourceview.Style))
	mux.Handle("/page/farewell", s.farewell(ctx))
	mux.HandleFunc(loadRoute, s.serveLoad)
	mux.Handle("/metrics", metricsHandler(s.config.Status))
	return mux
}

func (s *Server) guard(routes http.Handler, w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	methods := []string{http.MethodGet, http.MethodHead}
	if r.URL.Path == loadRoute {
		methods = []string{http.MethodPost}
	}
	switch {
	case !s.names.allow(r.Host):
		http.Error(w, fmt.Sprintf("this server does not answer to %q; use its IP address, or give that name to --http",
			r.Host), http.StatusMisdirectedRequest)
	case !slices.Contains(methods, r.Method):
		header.Set("Allow", strings.Join(methods, ", "))
		http.Error(w, "this route takes only "+strings.Join(methods, " and "), http.StatusMethodNotAllowed)
	case fromAnotherSite(r):
		http.Error(w, "other sites may link here, but not make the daemon work for them", http.StatusForbidden)
	default:
		routes.ServeHTTP(w, r)
	}
}

// fromAnotherSite is true of all that another site's page can request but a plain link.
func fromAnotherSite(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	embedded := (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Dest") != "document"
	return embedded || http.NewCrossOriginProtection().Check(r) != nil
}

// viewing serves a route from the campaign that the query names. It never loads one.
func (s *Server) viewing(serve func(http.ResponseWriter, *http.Request, campaign.View)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		view, err := s.config.Campaigns.View(r.FormValue("campaign"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		}
		defer view.Close()
		serve(w, r, view)
	})
}
