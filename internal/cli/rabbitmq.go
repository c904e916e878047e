package cli

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headway/headway/internal/monitor/observe/rabbitmq"
	"github.com/headway/headway/internal/names"
)

const (
	passwordVariable = "HEADWAY_RABBITMQ_PASSWORD"
	longestPassword  = 4096
)

// rabbitSource is how to reach a RabbitMQ cluster.
type rabbitSource struct {
	url, user, passwordFile string // As typed.
	// address is set once the source is known to be RabbitMQ.
	address rabbitmq.Address
	// password is where the address's password came from.
	password credential
}

func (r *rabbitSource) addFlags(flags *pflag.FlagSet) {
	flags.Lookup("rabbitmq").Hidden = false
	flags.StringVar(&r.user, "rabbitmq-user", "", "its user's `name` (default guest)")
	flags.StringVar(&r.passwordFile, "rabbitmq-password-file", "", "`file` with its password; or set\n"+passwordVariable)
	_ = cobra.MarkFlagFilename(flags, "rabbitmq-password-file")
}

// identity changes with the credentials, and does not reveal them.
func (r *rabbitSource) identity() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", r.address)))
}

func (s *source) watchesQueues() bool { return s.rabbit.address.URL != "" }

func (s *source) namesBroker() bool {
	return len(s.bootstrap) > 0 || s.brokersFromClient || s.rabbit.url != ""
}

// namesRabbit reports whether RabbitMQ's address outranks Kafka's. A cluster's own client settings may hold its brokers.
func (s *source) namesRabbit() bool {
	at := levelOf(s.flags, "rabbitmq")
	return at > levelOf(s.flags, "bootstrap-server") && (at != fileTop || s.securityLevel() != fileEntry)
}

// resolveRabbit decides whether the source is RabbitMQ and, if so, reads its address.
func (s *source) resolveRabbit() error {
	flags := s.flags
	switch own, kafka := levelOf(flags, "rabbitmq"), levelOf(flags, "bootstrap-server"); {
	case max(own, kafka) == unset && max(levelOf(flags, "rabbitmq-user"), levelOf(flags, "rabbitmq-password-file")) == commandLine:
		return errors.New("credentials for RabbitMQ are given, but not its address: add --rabbitmq http://HOST:15672")
	case own == kafka && own > unset:
		return fmt.Errorf("%s and %s each name a cluster: drop one, or list both under clusters in a --config file",
			origin(flags, "rabbitmq"), origin(flags, "bootstrap-server"))
	case !s.namesRabbit():
		return nil
	case flags.Lookup("rabbitmq").Hidden:
		return fmt.Errorf("%s names RabbitMQ, but this command works only on Kafka: for queues there are lag, explain and serve", origin(flags, "rabbitmq"))
	}
	for _, name := range []string{"peek", "include-topic", "exclude-topic", "isolation-level", javaFlag, kcatFlag} {
		if levelOf(flags, name) == commandLine && flags.Lookup(name).Value.String() != flags.Lookup(name).DefValue {
			return fmt.Errorf("--%s is only for Kafka, and %s names RabbitMQ: drop it", name, origin(flags, "rabbitmq"))
		}
	}
	address, err := rabbitmq.ParseAddress(s.rabbit.url)
	if err != nil {
		return fmt.Errorf("%s: %w", origin(flags, "rabbitmq"), err)
	}
	s.rabbit.address, s.topics = address, filter{}
	return s.chooseRabbitLogin()
}

// readPassword leaves the path out of its errors, in case the password was typed in its place.
func readPassword(path string) (string, error) {
	var content []byte
	path, err := expandHome(path)
	if err != nil {
		return "", err
	}
	file, err := os.Open(path) //nolint:gosec // The user names the file.
	if err == nil {
		defer file.Close()
		content, err = io.ReadAll(io.LimitReader(file, longestPassword+1))
	}
	if failed, found := errors.AsType[*fs.PathError](err); found {
		err = failed.Err
	}
	password := strings.TrimRight(strings.TrimPrefix(string(content), "\ufeff"), "\r\n")
	if err == nil && (password == "" || len(content) > longestPassword || strings.ContainsAny(password, "\n\x00")) {
		err = errors.New("the file must hold only the password, as one line of UTF-8")
	}
	return password, err
}

// rabbitConnection repeats the flags for RabbitMQ, but never a password.
func (s *source) rabbitConnection() (words []string) {
	r := &s.rabbit
	onLine := func(name string) bool { return levelOf(s.flags, name) == commandLine }
	if onLine("rabbitmq") {
		shown := r.address.URL
		if r.password.inURL && (s.configFile != "" || s.variablesHoldRabbitPassword()) {
			// Left out, its place would be taken by a password that was given for another broker.
			shown = strings.Replace(shown, "://", "://"+url.UserPassword(r.address.User, "PASSWORD").String()+"@", 1)
		}
		words = append(words, "--rabbitmq", names.ShellQuote(shown))
	}
	if typedURL, _ := rabbitmq.ParseAddress(r.url); onLine("rabbitmq-user") || (onLine("rabbitmq") && typedURL.User != "") {
		words = append(words, "--rabbitmq-user", names.ShellQuote(r.address.User))
	}
	if onLine("rabbitmq-password-file") {
		words = append(words, "--rabbitmq-password-file", quotePath(r.passwordFile))
	}
	return words
}
