package check

import (
	"context"
	"time"
)

// RelayTarget tries the service that a relay posts to. await returns nil once that takes a connection.
func RelayTarget(ctx context.Context, await func(context.Context) error) Result {
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if await(ctx) != nil {
		return Result{
			Subject: Service, Status: Degraded,
			Message: "The service takes no connection. The relay would wait for it.",
			Fix:     "Start the service, or correct the setting `to`.",
		}
	}
	return Result{Subject: Service, Status: OK, Message: "The service takes connections. No record was sent to it."}
}
