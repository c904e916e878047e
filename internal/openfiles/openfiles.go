// Package openfiles knows the process's limit on file descriptors, which each connection counts against.
package openfiles

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// Advice says how to raise the limit.
const Advice = "raise the limit on open files (ulimit -n, or LimitNOFILE in systemd)"

// Exhausted returns an error that names the limit if no descriptor is free now. Clients
// tend to hide that cause behind a timeout.
func Exhausted() error {
	file, err := os.Open(os.DevNull)
	if err == nil {
		_ = file.Close()
	}
	if !errors.Is(err, syscall.EMFILE) {
		return nil
	}
	return fmt.Errorf("the process has used all of its %d file descriptors, so it can open no connection: %s", Limit(), Advice)
}
