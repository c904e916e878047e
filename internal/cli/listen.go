package cli

import (
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// listenAddress reads --listen. A bare port stays on loopback; :PORT is every interface.
func listenAddress(flags *pflag.FlagSet, given string) (string, error) {
	address := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(given), "http://"), "/")
	if _, err := strconv.Atoi(address); err == nil {
		address = "127.0.0.1:" + address
	}
	if _, port, err := net.SplitHostPort(address); err != nil || port == "" {
		return "", fmt.Errorf("%s=%q: write HOST:PORT, PORT for loopback, or :PORT for every interface", origin(flags, "listen"), given)
	}
	return address, nil
}

func listenOn(ctx context.Context, flags *pflag.FlagSet, given string) (net.Listener, error) {
	address, err := listenAddress(flags, given)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another %s", err, origin(flags, "listen"))
	}
	return listener, nil
}

// listenOrAnywhere takes any free port when the default is in use, as by another copy.
func listenOrAnywhere(ctx context.Context, flags *pflag.FlagSet, given string) (net.Listener, error) {
	listener, err := listenOn(ctx, flags, given)
	if err != nil && !flags.Changed("listen") {
		return listenOn(ctx, flags, "0")
	}
	return listener, err
}

// reachableAt is a listener's address as a link can hold it.
func reachableAt(listener net.Listener) string {
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	if net.ParseIP(host).IsUnspecified() {
		host, _ = os.Hostname() // Failing that, the link has only a port.
	}
	return net.JoinHostPort(host, port)
}
