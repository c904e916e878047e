//go:build unix

package postgres

import (
	"net"
	"strings"
	"sync"
	"testing"
)

// A Link is a way to a Server that can go silent, as a network does: connections are accepted and stay open, and nothing arrives.
type Link struct {
	// URL is the Server's, by way of the Link.
	URL string

	mu      sync.Mutex
	hanging bool
	resumed *sync.Cond
}

// Link returns one that ends with the test.
func (s *Server) Link(t testing.TB) *Link {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Fatal(err)
	}
	address := net.JoinHostPort(host, s.port)
	l := &Link{URL: strings.Replace(s.URL, address, listener.Addr().String(), 1)}
	l.resumed = sync.NewCond(&l.mu)
	t.Cleanup(func() {
		_ = listener.Close()
		l.Resume()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer client.Close()
				l.wait()
				if server, err := new(net.Dialer).DialContext(t.Context(), "tcp", address); err == nil {
					go l.carry(server, client)
					l.carry(client, server)
				}
			}()
		}
	}()
	return l
}

// Hang holds back everything until Resume.
func (l *Link) Hang() { l.set(true) }

// Resume delivers what was held back.
func (l *Link) Resume() { l.set(false) }

func (l *Link) set(hanging bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hanging = hanging
	l.resumed.Broadcast()
}

func (l *Link) wait() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.hanging {
		l.resumed.Wait()
	}
}

func (l *Link) carry(to, from net.Conn) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, readErr := from.Read(buffer)
		l.wait()
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}
