package web

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/websocket"
)

// maxFarewells leaves most connections to the other routes.
const maxFarewells = maxConnections / 4

// farewell sends a page the last state when the daemon ends in good order, so that the page can
// tell that from a crash. It is a WebSocket because a hidden tab asks for nothing, and a browser
// holds only six plain requests to one server.
func (s *Server) farewell(serving context.Context) http.Handler {
	return websocket.Server{
		Handshake: func(_ *websocket.Config, r *http.Request) error {
			if origin, err := url.Parse(r.Header.Get("Origin")); err != nil || origin.Host != r.Host {
				return errors.New("the page is another site's")
			}
			return nil
		},
		Handler: func(conn *websocket.Conn) {
			defer s.farewells.Add(-1)
			if s.farewells.Add(1) > maxFarewells {
				return
			}
			left := make(chan struct{})
			go func() {
				defer close(left)
				_, _ = io.Copy(io.Discard, conn)
			}()
			select {
			case <-left:
			case <-serving.Done():
				_ = conn.SetDeadline(time.Now().Add(time.Second))
				_ = websocket.JSON.Send(conn, s.state(conn.Request().FormValue("campaign")))
			}
		},
	}
}
