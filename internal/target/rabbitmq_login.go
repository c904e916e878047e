package target

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headway/headway/internal/config"
	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/monitor/observe/rabbitmq"
)

// guest is the name and the password of RabbitMQ's default user.
const guest = "guest"

// credential is a user's name or a password, as one place gives it.
type credential struct {
	text   string
	origin flagset.Origin
	// isPath says that the text names a file that holds the password.
	isPath, inURL bool
}

// rabbitLogin is what one place says of the user and the password.
type rabbitLogin struct {
	user, password credential
	// misdirected says why it is not for the broker in use. It is nil if it is.
	misdirected error
}

// named is the part of the login by which a message names it.
func (l rabbitLogin) named() credential { return cmp.Or(l.password, l.user) }

// rabbitLoginAt returns the login among the flags of one level. A URL counts only if it is that of the broker in use.
func (s *settings) rabbitLoginAt(level flagset.Level, broker string) rabbitLogin {
	given := func(flag, text string) credential {
		if s.level(flag) != level || text == "" {
			return credential{}
		}
		return credential{text: text, origin: s.origin(flag), isPath: flag == passwordFileFlag, inURL: flag == rabbitFlag}
	}
	address := s.rabbitAddress()
	if !strings.EqualFold(address.URL, broker) {
		address = rabbitmq.Address{}
	}
	return rabbitLogin{
		user:     cmp.Or(given(userFlag, s.rabbit.user), given(rabbitFlag, address.User)),
		password: cmp.Or(given(passwordFileFlag, s.rabbit.passwordFile), given(rabbitFlag, address.Password)),
	}
}

// rabbitAddress is the URL as it was given. It is empty if there is none. What is wrong with one is reported where it is used.
func (s *settings) rabbitAddress() rabbitmq.Address {
	address, err := rabbitmq.ParseAddress(s.rabbit.url)
	if err != nil && s.rabbit.url != "" {
		return rabbitmq.Address{URL: malformedAddress}
	}
	return address
}

func (r *Resolver) passwordInVariable() string {
	return strings.TrimRight(r.getenv(passwordVariable), "\r\n")
}

func (r *Resolver) variablesHoldRabbitPassword() bool {
	return r.passwordInVariable() != "" || r.variablesAlone().rabbit.passwordFile != ""
}

// rabbitLogins returns what each place offers, the one that wins first.
func (r *Resolver) rabbitLogins(s *settings) []rabbitLogin {
	broker := s.rabbitAddress().URL
	line := s.rabbitLoginAt(flagset.CommandLine, broker)
	if origin := line.named().origin; origin.Given() && r.chosen > 1 && len(r.otherRabbits(s)) > 0 {
		line.misdirected = fmt.Errorf("%s is for one broker, but %s has several: choose one with --cluster, or set it in the file",
			origin, s.configFile)
	}
	variables := r.variablesAlone().rabbitLoginAt(flagset.Environment, broker)
	if given := variables.named(); !given.inURL {
		variables.misdirected = r.checkRabbitVariable(s, given.origin, false)
	}
	inFile := func(alone *settings, level flagset.Level) rabbitLogin {
		login := alone.rabbitLoginAt(level, broker)
		if own := alone.rabbitAddress().URL; own != "" && !strings.EqualFold(own, broker) {
			login.misdirected = s.errLoginIsFor(login.named().origin, own)
		}
		return login
	}
	logins := []rabbitLogin{
		line,
		variables,
		inFile(fileAlone(s.entry, s.top), flagset.FileEntry),
		inFile(fileAlone(config.Section{}, s.top), flagset.FileTop),
	}
	// This variable is the last resort, so that it serves only a broker that has no password otherwise.
	if text := r.passwordInVariable(); text != "" {
		origin := flagset.Origin{Level: flagset.Environment, Name: passwordVariable}
		logins = append(logins, rabbitLogin{
			password: credential{text: text, origin: origin}, misdirected: r.checkRabbitVariable(s, origin, true),
		})
	}
	return logins
}

func (s *settings) errLoginIsFor(login flagset.Origin, own string) error {
	return fmt.Errorf("%s is for %s, but %s names %s, which may be another broker: drop one, or give that its own user and password",
		login, own, s.origin(rabbitFlag), s.rabbitAddress().URL)
}

// otherRabbits returns the brokers of the file, but for the one in use.
func (r *Resolver) otherRabbits(s *settings) []*settings {
	all := slices.Clone(r.listed)
	if len(all) == 0 {
		all = []*settings{fileAlone(config.Section{}, s.top)}
	}
	broker := s.rabbitAddress().URL
	return slices.DeleteFunc(all, func(other *settings) bool {
		return !other.namesRabbitMQ() || strings.EqualFold(other.rabbitAddress().URL, broker)
	})
}

// rabbitUser is the user that outranks the others, with its level.
func (s *settings) rabbitUser() (string, flagset.Level) {
	if inURL := s.rabbitAddress().User; inURL != "" && s.level(rabbitFlag) > s.level(userFlag) {
		return inURL, s.level(rabbitFlag)
	}
	return s.rabbit.user, s.level(userFlag)
}

func (s *settings) namesRabbitUser() bool {
	user, _ := s.rabbitUser()
	return user != "" && user != guest
}

// lacksRabbitPassword does not count a file from below the user's own place, which may be another user's.
func (s *settings) lacksRabbitPassword() bool {
	_, userLevel := s.rabbitUser()
	return s.rabbitAddress().Password == "" && (s.rabbit.passwordFile == "" || s.level(passwordFileFlag) < userLevel)
}

// needsPasswordVariable reports whether a broker could not be logged in to without that variable.
func (s *settings) needsPasswordVariable() bool {
	return s.namesRabbitUser() && s.lacksRabbitPassword()
}

// checkRabbitVariable says why a variable may have been set for another broker than the one in use.
func (r *Resolver) checkRabbitVariable(s *settings, variable flagset.Origin, lastResort bool) error {
	broker := s.rabbitAddress().URL
	beside := r.variablesAlone().rabbitAddress().URL
	others := r.otherRabbits(s)
	switch {
	case beside != "" && !strings.EqualFold(beside, broker):
		return s.errLoginIsFor(variable, beside)
	case beside != "":
		others = slices.DeleteFunc(others, func(other *settings) bool { return !other.lacksRabbitPassword() })
	case lastResort && s.namesRabbitUser():
		// Of several brokers, it is for the only one that cannot do without it.
		others = slices.DeleteFunc(others, func(other *settings) bool { return !other.needsPasswordVariable() })
	}
	if len(others) == 0 {
		return nil
	}
	return fmt.Errorf("%s may be for %s or for %s: unset it, and give each broker its own rabbitmq-user and rabbitmq-password-file",
		variable, broker, others[0].rabbitAddress().URL)
}

// chooseRabbitLogin takes the first user and password that were given for this broker. If all that there is was given
// for another, it refuses rather than guess.
func (r *Resolver) chooseRabbitLogin(s *settings) (name string, password credential, err error) {
	var user credential
	var misdirectedUser, misdirectedPassword error
	for _, login := range r.rabbitLogins(s) {
		switch {
		case user.text != "" && login.user.text != "" && login.user.text != user.text: // Its password is another user's.
		case login.misdirected == nil:
			user = cmp.Or(user, login.user)
			password = cmp.Or(password, login.password)
		case login.named().origin.Level == flagset.CommandLine:
			return "", credential{}, login.misdirected
		case login.user.text != "":
			misdirectedUser = cmp.Or(misdirectedUser, login.misdirected)
			misdirectedPassword = cmp.Or(misdirectedPassword, login.misdirected)
		case login.password.text != "":
			misdirectedPassword = cmp.Or(misdirectedPassword, login.misdirected)
		}
	}
	switch {
	case user.text == "" && misdirectedUser != nil:
		return "", credential{}, misdirectedUser
	case password.text != "":
		return cmp.Or(user.text, guest), password, nil
	case user.text == guest || (user.text == "" && (misdirectedPassword == nil || r.otherNeedsPasswordVariable(s))):
		return guest, credential{text: guest}, nil
	case misdirectedPassword != nil:
		return "", credential{}, misdirectedPassword
	default:
		return "", credential{}, fmt.Errorf("the RabbitMQ user has no password: give --%s, or set %s", passwordFileFlag, passwordVariable)
	}
}

// otherNeedsPasswordVariable reports whether another of the file's clusters accounts for that variable, so that one
// which is listed with no login is meant to have none.
func (r *Resolver) otherNeedsPasswordVariable(s *settings) bool {
	return s.level(rabbitFlag) == flagset.FileEntry && s.rabbit.passwordFile == "" &&
		slices.ContainsFunc(r.otherRabbits(s), (*settings).needsPasswordVariable)
}
