package cli

import (
	"context"
	"fmt"
	"net"

	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/serve"
)

func listenAddress(flags *flagset.Set, given string) (string, error) {
	address, err := serve.ParseListen(given)
	if err != nil {
		return "", fmt.Errorf("%s=%q: %w", flags.Origin("listen"), given, err)
	}
	return address, nil
}

func listenOn(ctx context.Context, flags *flagset.Set, given string) (net.Listener, error) {
	address, err := listenAddress(flags, given)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another %s", err, flags.Origin("listen"))
	}
	return listener, nil
}

// listenOrAnywhere takes any free port when the default is in use, as by another copy.
func listenOrAnywhere(ctx context.Context, flags *flagset.Set, given string) (net.Listener, error) {
	listener, err := listenOn(ctx, flags, given)
	if err != nil && !flags.Given("listen") {
		return listenOn(ctx, flags, "0")
	}
	return listener, err
}
