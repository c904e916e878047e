package rabbitnode

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gofrs/flock"
)

const (
	debianScripts = "/usr/lib/rabbitmq/bin"
	condaVersion  = "4.2.5"
)

// Install is one build of RabbitMQ on this machine.
type Install struct {
	// Name is debian or conda.
	Name string
	// scripts holds rabbitmq-server, and erlang holds erl and epmd.
	scripts, erlang string
}

// Installs returns Debian's build and conda-forge's newer one,
// which the first call fetches.
func Installs(ctx context.Context) ([]Install, error) {
	if _, err := os.Stat(debianScripts); err != nil {
		return nil, fmt.Errorf("install Debian's rabbitmq-server: %w", err)
	}
	installs := []Install{{"debian", debianScripts, "/usr/bin"}}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return nil, fmt.Errorf("install micromamba, which fetches RabbitMQ %s: %w", condaVersion, err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	prefix := filepath.Join(cache, "headway", "rabbitmq-"+condaVersion)
	if err := fetch(ctx, prefix); err != nil {
		return nil, err
	}
	return append(installs, Install{"conda", filepath.Join(prefix, "lib/rabbitmq/sbin"), filepath.Join(prefix, "bin")}), nil
}

func fetch(ctx context.Context, prefix string) error {
	if err := os.MkdirAll(filepath.Dir(prefix), 0o750); err != nil {
		return err
	}
	lock, whole := flock.New(prefix+".lock"), prefix+".done"
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(whole); err == nil {
		return nil
	}
	out, err := exec.CommandContext(ctx, "micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge",
		"rabbitmq-server="+condaVersion).CombinedOutput()
	if err != nil {
		return fmt.Errorf("fetch RabbitMQ %s: %w\n%s", condaVersion, err, out)
	}
	return os.WriteFile(whole, nil, 0o600)
}
