package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/headway/headway/internal/testkit/process"
)

// A script is a program of bench/node or bench/python. It prints lines of JSON, and runs until it is killed.
type script struct {
	*process.Process
	lines *json.Decoder
}

func startScript(ctx context.Context, command []string, j job) (*script, error) {
	encoded, err := json.Marshal(j)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...) //nolint:gosec // The scripts are ours.
	cmd.Env = append(os.Environ(), envJob+"="+string(encoded), "PYTHONPATH=clients/python/src")
	lines, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p, err := process.Start(cmd, "")
	return &script{Process: p, lines: json.NewDecoder(lines)}, err
}

func (n *script) read(ctx context.Context, into any) error {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, n.Kill)()
	if err := n.lines.Decode(into); err != nil {
		return fmt.Errorf("wait for the script, which needs npm ci if it is JavaScript: %w\n%s", errors.Join(ctx.Err(), err), n.Output())
	}
	return nil
}

func (n *script) result(ctx context.Context) (r result, err error) {
	err = n.read(ctx, &r)
	return r, err
}

func runScript(ctx context.Context, command []string, j job) (result, error) {
	consumer, err := startScript(ctx, command, j)
	if err != nil {
		return result{}, err
	}
	defer consumer.Kill()
	return consumer.result(ctx)
}

func (b relayBench) relayToScript(ctx context.Context, command []string, j job) (result, error) {
	service, err := startScript(ctx, command, j)
	if err != nil {
		return result{}, err
	}
	defer service.Kill()
	var url string
	if err := service.read(ctx, &url); err != nil {
		return result{}, err
	}
	return whileSending(ctx, func(ctx context.Context) error { return b.relay(ctx, j, url) }, service.result)
}
