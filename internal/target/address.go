package target

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const defaultPort = "9092"

var (
	schemes  = regexp.MustCompile(`([\w+-]+)://`)
	hostName = regexp.MustCompile(`^[\w][\w.-]*$`)
)

// ParseBrokers reads addresses that are separated by commas or spaces. Each may start with a listener's name, as in SASL_SSL://.
func ParseBrokers(typed string) ([]string, error) {
	// These are checked first, so that no message repeats a password.
	if strings.Contains(typed, "@") {
		return nil, errors.New("an address cannot hold a user name or password: give only HOST:PORT")
	}
	if strings.Contains(typed, "=") {
		return nil, errors.New("KEY=VALUE is not an address: give only HOST:PORT")
	}
	var brokers []string
	for _, field := range strings.FieldsFunc(typed, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		broker, err := parseBroker(field)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(brokers, broker) {
			brokers = append(brokers, broker)
		}
	}
	if len(brokers) == 0 {
		return nil, errors.New("no address given: write HOST:PORT, such as localhost:9092")
	}
	return brokers, nil
}

// checkSchemes refuses an address such as SASL_SSL://kafka:9093 that promises
// other security than the settings have. The scheme is only a listener's name,
// so one that says nothing of TLS or SASL suits any.
func checkSchemes(typed, protocol string) error {
	hasTLS, hasSASL := strings.HasSuffix(protocol, "SSL"), strings.HasPrefix(protocol, "SASL")
	for _, found := range schemes.FindAllStringSubmatch(typed, -1) {
		scheme := strings.ToUpper(found[1])
		wantsTLS := strings.Contains(scheme, "SSL") || strings.Contains(scheme, "TLS")
		var why string
		switch {
		case wantsTLS && !hasTLS:
			why = "needs TLS"
		case strings.Contains(scheme, "SASL") && !hasSASL:
			why = "needs a SASL login"
		case strings.HasSuffix(scheme, "PLAINTEXT") && hasTLS:
			why = "has no TLS"
		default:
			continue
		}
		return fmt.Errorf("%s:// %s, but security.protocol is %s: "+
			"set it in a file for --command-config or --kcat-config, or choose another listener", found[1], why, protocol)
	}
	return nil
}

func parseBroker(typed string) (string, error) {
	address := typed
	if scheme, rest, found := strings.Cut(typed, "://"); found {
		if strings.HasPrefix(strings.ToLower(scheme), "http") {
			return "", fmt.Errorf("%s:// is a web address: give a Kafka listener as HOST:PORT", scheme)
		}
		address = rest
	}
	address = strings.TrimSuffix(address, "/")
	if _, err := strconv.Atoi(address); err == nil {
		return "", fmt.Errorf("%q has no host: write HOST:PORT, such as localhost:%s", typed, address)
	}

	if !strings.Contains(address, ":") || strings.HasSuffix(address, "]") {
		address += ":" + defaultPort
	}

	host, port, err := net.SplitHostPort(address)
	host = cmp.Or(host, "localhost") // As in a listener setting, PLAINTEXT://:9092.
	if err != nil || !validHost(host) {
		return "", fmt.Errorf("%q is not an address: write HOST:PORT, or [ADDRESS]:PORT for IPv6, with commas between several", typed)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", fmt.Errorf("the port of %q is not a number from 1 to 65535", typed)
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}

func validHost(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || hostName.MatchString(host)
}

// ParseBrokerListen reads the address for a command's own broker. It also takes a bare port, and port 0 for any free one.
func ParseBrokerListen(typed string) (string, error) {
	typed = strings.TrimSpace(typed)
	if port := strings.TrimPrefix(typed, ":"); port == "" {
		typed = "127.0.0.1:0"
	} else if _, err := strconv.Atoi(port); err == nil {
		typed = "127.0.0.1:" + port
	}
	withoutPort, anyPort := strings.CutSuffix(typed, ":0")
	addresses, err := ParseBrokers(withoutPort)
	if err != nil {
		return "", err
	}
	host, port, _ := net.SplitHostPort(addresses[0])
	if len(addresses) > 1 || net.ParseIP(host).IsUnspecified() {
		return "", errors.New("the broker tells clients where to find it, so give one address that they can reach, such as 127.0.0.1:9092")
	}
	if anyPort {
		port = "0"
	}
	return net.JoinHostPort(host, port), nil
}
