package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headway/headway/internal/config"
	"github.com/headway/headway/internal/monitor/observe/rabbitmq"
)

const guest = "guest"

// credential is a user's name or a password, as one place gives it.
type credential struct {
	text   string
	at     level
	origin string
	// isPath says that the text names a file that holds the password.
	isPath, inURL bool
}

// rabbitLogin is what one place says of the user and the password.
type rabbitLogin struct {
	user, password credential
	// foreign says why it is not for the broker in use. It is nil if it is.
	foreign error
}

// loginAt returns the login among the flags of one level. A URL counts only if it is that of the broker in use.
func loginAt(s *source, at level, broker string) (login rabbitLogin) {
	given := func(name, text string) credential {
		if levelOf(s.flags, name) != at || text == "" {
			return credential{}
		}
		return credential{text: text, at: at, origin: origin(s.flags, name), isPath: name == "rabbitmq-password-file", inURL: name == "rabbitmq"}
	}
	address := s.typedRabbit()
	if !strings.EqualFold(address.URL, broker) {
		address = rabbitmq.Address{}
	}
	login.user = cmp.Or(given("rabbitmq-user", s.rabbit.user), given("rabbitmq", address.User))
	login.password = cmp.Or(given("rabbitmq-password-file", s.rabbit.passwordFile), given("rabbitmq", address.Password))
	return login
}

// typedRabbit is empty if there is no URL, or a bad one, which is reported where it is used.
func (s *source) typedRabbit() rabbitmq.Address {
	address, _ := rabbitmq.ParseAddress(s.rabbit.url)
	return address
}

func (s *source) passwordInVariable() string {
	return strings.TrimRight(s.getenv(passwordVariable), "\r\n")
}

func (s *source) variablesHoldRabbitPassword() bool {
	return s.passwordInVariable() != "" || s.variablesAlone().rabbit.passwordFile != ""
}

// rabbitLogins returns what each place offers, the one that wins first.
func (s *source) rabbitLogins() []rabbitLogin {
	broker := s.rabbit.address.URL
	line := loginAt(s, commandLine, broker)
	if given := cmp.Or(line.password, line.user); given.at != unset && s.chosen > 1 && len(s.otherRabbits()) > 0 {
		line.foreign = fmt.Errorf("%s is for one broker, but %s has several: choose one with --cluster, or set it in the file", given.origin, s.configFile)
	}
	variables := loginAt(s.variablesAlone(), environment, broker)
	if given := cmp.Or(variables.password, variables.user); !given.inURL {
		variables.foreign = s.checkRabbitVariables(given.origin, false)
	}
	logins := []rabbitLogin{line, variables}

	for _, place := range []struct {
		at    level
		alone *source
	}{{fileEntry, fileAlone(s.entry, s.top)}, {fileTop, fileAlone(config.Section{}, s.top)}} {
		login := loginAt(place.alone, place.at, broker)
		if own := place.alone.typedRabbit().URL; own != "" && !strings.EqualFold(own, broker) {
			login.foreign = s.notFor(cmp.Or(login.password, login.user).origin, own)
		}
		logins = append(logins, login)
	}
	// This variable is the last resort, so that it serves only a broker that has no password otherwise.
	if text := s.passwordInVariable(); text != "" {
		logins = append(logins, rabbitLogin{
			password: credential{text: text, at: environment, origin: passwordVariable}, foreign: s.checkRabbitVariables(passwordVariable, true),
		})
	}
	return logins
}

func (s *source) notFor(login, own string) error {
	return fmt.Errorf("%s is for %s, but %s names %s, which may be another broker: drop one, or give that its own user and password",
		login, own, origin(s.flags, "rabbitmq"), s.rabbit.address.URL)
}

// otherRabbits returns the brokers of the file, but for the one in use.
func (s *source) otherRabbits() []*source {
	all := slices.Clone(s.listed)
	if len(all) == 0 {
		all = []*source{fileAlone(config.Section{}, s.top)}
	}
	return slices.DeleteFunc(all, func(other *source) bool {
		return !other.namesRabbit() || strings.EqualFold(other.typedRabbit().URL, s.rabbit.address.URL)
	})
}

// rabbitUser is the user that outranks the others, with its level.
func (s *source) rabbitUser() (string, level) {
	at, inURL := levelOf(s.flags, "rabbitmq-user"), s.typedRabbit().User
	if urlAt := levelOf(s.flags, "rabbitmq"); inURL != "" && urlAt > at {
		return inURL, urlAt
	}
	return s.rabbit.user, at
}

func (s *source) namesRabbitUser() bool {
	user, _ := s.rabbitUser()
	return user != "" && user != guest
}

// lacksRabbitPassword does not count a file from below the user's own place, which may be another user's.
func (s *source) lacksRabbitPassword() bool {
	_, at := s.rabbitUser()
	return s.typedRabbit().Password == "" && (s.rabbit.passwordFile == "" || levelOf(s.flags, "rabbitmq-password-file") < at)
}

// checkRabbitVariables says why a variable may have been set for another broker than the one in use.
func (s *source) checkRabbitVariables(variable string, lastResort bool) error {
	others, broker := s.otherRabbits(), s.rabbit.address.URL
	beside := s.variablesAlone().typedRabbit().URL
	switch {
	case beside != "" && !strings.EqualFold(beside, broker):
		return s.notFor(variable, beside)
	case beside != "":
		others = slices.DeleteFunc(others, func(other *source) bool { return !other.lacksRabbitPassword() })
	case lastResort && s.namesRabbitUser():
		// Of several brokers, it is for the only one that cannot do without it.
		others = slices.DeleteFunc(others, func(other *source) bool { return !other.lacksRabbitPassword() || !other.namesRabbitUser() })
	}
	if len(others) == 0 {
		return nil
	}
	return fmt.Errorf("%s may be for %s or for %s: unset it, and give each broker its own rabbitmq-user and rabbitmq-password-file",
		variable, broker, others[0].typedRabbit().URL)
}

// chooseRabbitLogin takes the first user and password that were given for this broker. If all that there is was given
// for another, it refuses rather than guess.
func (s *source) chooseRabbitLogin() (err error) {
	var user, password credential
	var otherUser, otherPassword error
	for _, login := range s.rabbitLogins() {
		switch {
		case user.text != "" && login.user.text != "" && login.user.text != user.text: // Its password is another user's.
		case login.foreign == nil:
			user, password = cmp.Or(user, login.user), cmp.Or(password, login.password)
		case login.user.at == commandLine || login.password.at == commandLine:
			return login.foreign
		case login.user.text != "":
			otherUser, otherPassword = cmp.Or(otherUser, login.foreign), cmp.Or(otherPassword, login.foreign)
		case login.password.text != "":
			otherPassword = cmp.Or(otherPassword, login.foreign)
		}
	}
	address := &s.rabbit.address
	address.User, address.Password, s.rabbit.password = cmp.Or(user.text, guest), password.text, password
	switch {
	case user.text == "" && otherUser != nil:
		return otherUser
	case password.isPath:
		if address.Password, err = readPassword(password.text); err != nil {
			return fmt.Errorf("%s: %w", password.origin, err)
		}
	case password.text != "":
	case user.text == guest || (user.text == "" && (otherPassword == nil || s.fileNeedsPasswordVariable())):
		address.Password = guest
	default:
		return cmp.Or(otherPassword, fmt.Errorf("the RabbitMQ user has no password: give --rabbitmq-password-file, or set %s", passwordVariable))
	}
	return nil
}

// fileNeedsPasswordVariable reports whether another of the file's clusters accounts for that variable, so that one
// which is listed with no login is meant to have none.
func (s *source) fileNeedsPasswordVariable() bool {
	return levelOf(s.flags, "rabbitmq") == fileEntry && s.rabbit.passwordFile == "" &&
		slices.ContainsFunc(s.otherRabbits(), func(other *source) bool { return other.namesRabbitUser() && other.lacksRabbitPassword() })
}
