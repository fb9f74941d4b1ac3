package urlopt_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/internal/urlopt"
)

// read takes a URL apart as a back end would.
func read(raw string) (string, error) {
	u, err := urlopt.Parse(raw, "db", "dbs")
	if err != nil {
		return "", err
	}
	hosts, hostsErr := u.Hosts("7")
	session, sessionErr := u.Session(0)
	config, tlsErr := u.TLS(u.Scheme == "dbs", nil)
	return fmt.Sprintf("%s|%s|%s|%s|%s|%t", u.User, u.Password, hosts, u.Path, session, config != nil), errors.Join(hostsErr, sessionErr, tlsErr, u.Done())
}

func TestGoodURLs(t *testing.T) {
	for raw, want := range map[string]string{
		"db://a":                          "||[a:7]||10s|false",
		"DBS://a:1,b,[::1],[::1]:2/x%20y": "||[a:1 b:7 [::1]:7 [::1]:2]|/x y|10s|true",
		"db://u:p%2F,@q@a,b?session=1m":   "u|p/,@q|[a:7 b:7]||1m0s|false",
	} {
		if got, err := read(raw); got != want || err != nil {
			t.Errorf("%s gave %q, %v; want %q", raw, got, err, want)
		}
	}
}

func TestBadURLsNameTheCauseAndHideThePassword(t *testing.T) {
	for raw, cause := range map[string]string{
		"secret://a":                           "must begin with db:// or dbs://",
		"db://":                                "host:port",
		"db://a,,b":                            "host:port",
		"db://a:0":                             "1 to 65535",
		"db://a:65536":                         "1 to 65535",
		"db://u:secret":                        "host:port",
		"db://u:1/secret@a":                    "%XX",
		"db://u:1?secret@a":                    "%XX",
		"db://u:p@q?secret@a":                  "%XX",
		"db://u:p@q/secret@a":                  "%XX",
		"db://u:secret#@a":                     "%XX",
		"db://u:secret%zz@a":                   "%XX",
		"db://a?x=secret%zz":                   "malformed",
		"db://a?password=secret":               `unknown option "password"; db:// takes session, ca, cert, key`,
		"db://a?session=1s&session=2s":         "twice",
		"db://a?session=10":                    "such as 10s",
		"db://a?session=0s":                    "such as 10s",
		"db://a?session=-1s":                   "between",
		"db://a?session=25h":                   "between",
		"db://a?ca=ca.pem":                     "TLS form",
		"dbs://a?ca=missing.pem":               "missing.pem",
		"dbs://a?ca=urlopt.go":                 "no PEM certificate",
		"dbs://a?cert=urlopt.go&key=urlopt.go": "cert and key",
	} {
		_, err := read(raw)
		if !errors.Is(err, holdfast.ErrInvalid) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v, want ErrInvalid with %q", raw, err, cause)
		}
	}
}

func TestAPasswordAmongTheOptionsStaysWholeAndHidden(t *testing.T) {
	u, err := urlopt.Parse("DB://a?pw=x+y&secret", "db")
	if err != nil {
		t.Fatal(err)
	}
	password := u.TakePassword("pw")
	if err := u.Done(); password != "x+y" || err == nil || strings.Contains(err.Error(), "secret") || !strings.HasPrefix(u.Whole, "db://a?") {
		t.Errorf("got the password %q and the error %v from %+v", password, err, u)
	}
}
