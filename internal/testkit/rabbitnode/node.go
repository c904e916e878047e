// Package rabbitnode runs a real RabbitMQ node on loopback, for tests and benchmarks.
package rabbitnode

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/headway/headway/internal/testkit/process"
)

const patience = 3 * time.Minute

// Node has the management plugin, and one administrator.
type Node struct {
	Version, User, Password string
	// ManagementURL holds no credentials.
	ManagementURL string

	install      Install
	dir, amqp    string
	env          []string
	epmd, server *process.Process
}

// Start starts a node, with some more lines for its rabbitmq.conf.
func Start(ctx context.Context, install Install, settings ...string) (_ *Node, err error) {
	endTurn, err := process.AwaitTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer endTurn()
	n := &Node{install: install, User: "admin", Password: rand.Text()}
	if n.dir, err = os.MkdirTemp("", "headway-rabbitmq-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			n.Close()
		}
	}()
	if err := n.configure(ctx, settings); err != nil {
		return nil, err
	}
	// Left to itself, Erlang starts a name server that listens everywhere and never ends.
	if n.epmd, err = process.Start(n.command(context.WithoutCancel(ctx), filepath.Join(install.erlang, "epmd")), ""); err != nil {
		return nil, err
	}
	return n, n.Launch(ctx)
}

func (n *Node) configure(ctx context.Context, settings []string) error {
	var ports [5]string
	for i := range ports {
		port, err := process.ReservePort(ctx)
		if err != nil {
			return err
		}
		ports[i] = strconv.Itoa(port)
	}
	amqp, management, epmd, distribution, ctl := ports[0], ports[1], ports[2], ports[3], ports[4]
	n.amqp, n.ManagementURL = "127.0.0.1:"+amqp, "http://127.0.0.1:"+management
	in := func(name string) string { return filepath.Join(n.dir, name) }
	const erlangFlags = "+S 1:1 +SDcpu 1:1 +SDio 2 +sbwt none +sbwtdcpu none +sbwtdio none " +
		"-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
	n.env = []string{
		"HOME=" + n.dir, "PATH=" + n.install.erlang + ":/usr/bin:/bin", "LANG=C.UTF-8", "ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT=" + epmd,
		"RUNNING_UNDER_SYSTEMD=true", // The script then becomes the node, so that killing one kills the other.
		"RABBITMQ_NODENAME=rabbit@localhost", "RABBITMQ_DIST_PORT=" + distribution, "RABBITMQ_CTL_DIST_PORT_MIN=" + ctl,
		"RABBITMQ_CTL_DIST_PORT_MAX=32000", "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=" + erlangFlags, "RABBITMQ_CTL_ERL_ARGS=" + erlangFlags,
		"RABBITMQ_CONF_ENV_FILE=" + in("none"), "RABBITMQ_CONFIG_FILE=" + in("rabbitmq.conf"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + in("plugins"),
		"RABBITMQ_MNESIA_BASE=" + in("data"), "RABBITMQ_LOG_BASE=" + in("log"), "RABBITMQ_LOGS=-",
	}
	conf := append([]string{
		"listeners.tcp.1 = " + n.amqp, "management.tcp.ip = 127.0.0.1", "management.tcp.port = " + management,
		"default_user = " + n.User, "default_pass = " + n.Password, "collect_statistics_interval = 500", "log.console.level = warning",
	}, settings...)
	return errors.Join(
		os.WriteFile(in("rabbitmq.conf"), []byte(strings.Join(conf, "\n")+"\n"), 0o600),
		os.WriteFile(in("plugins"), []byte("[rabbitmq_management].\n"), 0o600),
	)
}

func (n *Node) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Dir, cmd.WaitDelay = n.env, n.dir, time.Second
	return cmd
}

// Launch starts the node on the data that it has, and waits until it takes connections.
func (n *Node) Launch(ctx context.Context) (err error) {
	n.server, err = process.Start(n.command(context.WithoutCancel(ctx), filepath.Join(n.install.scripts, "rabbitmq-server")), n.dir)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if err = n.greet(ctx); err == nil {
			return nil
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("RabbitMQ did not start: %w\n%s", err, n.server.Output())
		case <-n.server.Done():
			return fmt.Errorf("RabbitMQ exited:\n%s", n.server.Output())
		}
	}
}

func (n *Node) greet(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", n.amqp)
	if err != nil {
		return err
	}
	_ = conn.Close()
	body, err := n.Request(ctx, http.MethodGet, "overview", nil)
	var overview struct {
		Version string `json:"rabbitmq_version"`
	}
	if err == nil {
		err = json.Unmarshal(body, &overview)
	}
	n.Version = overview.Version
	return err
}

// AMQP is the URL of a virtual host, with credentials.
func (n *Node) AMQP(vhost string) string {
	return "amqp://" + n.User + ":" + n.Password + "@" + n.amqp + "/" + url.PathEscape(vhost)
}

// Request calls the management API, at a path after /api/.
func (n *Node) Request(ctx context.Context, method, path string, body any) ([]byte, error) {
	var payload []byte
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, n.ManagementURL+"/api/"+strings.TrimPrefix(path, "/"), bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(n.User, n.Password)
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return answer, err
}

// Control runs rabbitmqctl, and returns its stdout.
func (n *Node) Control(ctx context.Context, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := n.command(ctx, filepath.Join(n.install.scripts, "rabbitmqctl"), args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("rabbitmqctl %q: %w\n%s%s", args, err, out, &stderr)
	}
	return string(out), nil
}

// Halt ends the node: at once, or after letting it close its files.
func (n *Node) Halt(atOnce bool) {
	if atOnce {
		n.server.Kill()
	} else {
		n.server.Stop()
	}
}

// Close ends the node and deletes its data.
func (n *Node) Close() {
	for _, p := range []*process.Process{n.server, n.epmd} {
		if p != nil {
			p.Kill()
		}
	}
	_ = os.RemoveAll(n.dir)
}
