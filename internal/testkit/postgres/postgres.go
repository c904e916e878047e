//go:build unix

// Package postgres runs a throwaway PostgreSQL server on loopback.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/headway/headway/internal/testkit/process"
)

const (
	host         = "127.0.0.1"
	startTimeout = time.Minute
)

// Server is a running PostgreSQL. It ends with this process at the latest.
type Server struct {
	// URL holds the superuser's password, which is new for each server.
	URL string
	// Version reads like "15.10".
	Version string

	bin, dir string
	port     string
	settings []string
	owner    *syscall.Credential // Nil for the current user.
	process  *process.Process
}

// Start makes a database in a temporary directory and serves it. Settings read like "max_connections=300".
func Start(ctx context.Context, settings ...string) (*Server, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	s := &Server{settings: settings}
	var err error
	if s.bin, err = findPrograms(); err != nil {
		return nil, err
	}
	if s.owner, err = findOwner(); err != nil {
		return nil, err
	}
	port, err := process.ReservePort(ctx)
	if err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "headway-postgres-"); err != nil {
		return nil, err
	}
	password := rand.Text()
	s.port = strconv.Itoa(port)
	s.URL = "postgres://headway:" + password + "@" + net.JoinHostPort(host, s.port) + "/postgres?sslmode=disable"
	if err = s.initialise(ctx, password); err == nil {
		err = s.serve(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start PostgreSQL: %w", err), s.Close())
	}
	return s, nil
}

// Close stops the server, once its clients have left, and deletes its data.
func (s *Server) Close() error {
	if s.process != nil {
		s.process.Stop()
	}
	return os.RemoveAll(s.dir)
}

func findPrograms() (string, error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		// Only some of the programs may be linked there.
		path, err = filepath.EvalSymlinks(path)
		return filepath.Dir(path), err
	}
	// Debian keeps the server's programs off the PATH.
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	return "", errors.New("found no initdb: install the postgresql package, or put its programs on the PATH")
}

// findOwner picks another user for root, as whom PostgreSQL refuses to run.
func findOwner() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("find a user other than root for PostgreSQL: %w", err)
	}
	uid, uidErr := strconv.ParseUint(nobody.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(nobody.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func (s *Server) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(s.bin, name), args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.owner}
	// The caller's PG variables are for other servers, and its home may be closed to the owner.
	cmd.Env = []string{"HOME=" + s.dir, "PATH=" + os.Getenv("PATH"), "PGSSLMODE=disable"}
	return cmd
}

func (s *Server) initialise(ctx context.Context, password string) error {
	file := filepath.Join(s.dir, "password")
	if err := os.WriteFile(file, []byte(password), 0o600); err != nil {
		return err
	}
	if s.owner != nil {
		uid, gid := int(s.owner.Uid), int(s.owner.Gid)
		if err := errors.Join(os.Chown(s.dir, uid, gid), os.Chown(file, uid, gid)); err != nil {
			return err
		}
	}
	output, err := s.command(ctx, "initdb", "--pgdata=data", "--username=headway", "--pwfile=password",
		"--auth=scram-sha-256", "--no-locale", "--encoding=UTF8", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	// It prints "postgres (PostgreSQL) 15.10", and the packager may add to that.
	output, err = s.command(ctx, "postgres", "--version").Output()
	if words := strings.Fields(string(output)); len(words) > 2 {
		s.Version = words[2]
	}
	return err
}

func (s *Server) serve(ctx context.Context) (err error) {
	// Its shared memory goes in its own directory, since another test watches /dev/shm fill.
	args := []string{"-D", "data", "-h", host, "-p", s.port, "-c", "unix_socket_directories=", "-c", "dynamic_shared_memory_type=mmap"}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	if s.process, err = process.Start(s.command(context.WithoutCancel(ctx), "postgres", args...), s.dir); err != nil {
		return err
	}
	for {
		err := s.command(ctx, "pg_isready", "-h", host, "-p", s.port, "-U", "headway").Run()
		if _, notYet := errors.AsType[*exec.ExitError](err); !notYet {
			return err
		}
		select {
		case <-s.process.Done():
			return fmt.Errorf("it exited:\n%s", s.process.Output())
		case <-ctx.Done():
			return fmt.Errorf("%w\n%s", ctx.Err(), s.process.Output())
		case <-time.After(50 * time.Millisecond):
		}
	}
}
