//go:build real

package rabbitmq_test

import (
	"io"
	"net"
	"net/url"
	"sync"
)

// A proxy stands for the network between a consumer and its broker.
type proxy struct {
	mu                 sync.Mutex
	clients, upstreams []net.Conn
}

func (s *site) behindProxy() *proxy {
	address, err := url.Parse(s.source.URL)
	check(s.T, err)
	listener, err := new(net.ListenConfig).Listen(s.Context(), "tcp", "127.0.0.1:0")
	check(s.T, err)
	p, broker := &proxy{}, address.Host
	s.Cleanup(func() {
		_ = listener.Close()
		p.cut(true)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := new(net.Dialer).DialContext(s.Context(), "tcp", broker)
			if err != nil {
				_ = client.Close()
				continue
			}
			p.mu.Lock()
			p.clients, p.upstreams = append(p.clients, client), append(p.upstreams, upstream)
			p.mu.Unlock()
			go func() { _, _ = io.Copy(upstream, client) }()
			go func() { _, _ = io.Copy(client, upstream) }()
		}
	}()
	address.Host = listener.Addr().String()
	s.source.URL = address.String()
	return p
}

// cut ends every connection. The broker need not get to know.
func (p *proxy) cut(tellBroker bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, client := range p.clients {
		_ = client.Close()
		if tellBroker {
			_ = p.upstreams[i].Close()
		}
	}
}
