package clientconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const plainLogin = "security.protocol=sasl_plaintext\nsasl.mechanism=PLAIN\nsasl.password=secret\n"

func TestARelativePathWithTwoMeaningsIsRefused(t *testing.T) {
	eu, us := t.TempDir(), t.TempDir()
	t.Chdir(eu)
	file := rewrite(t, filepath.Join(us, "kcat.conf"), plainLogin+"sasl.username=${file:user}\n"+
		"config.providers=file\nconfig.providers.file.class=FileConfigProvider")
	logsInAs := func(user string) {
		t.Helper()
		if c, err := LoadKcat(file); err != nil || c.Principal != "User:"+user {
			t.Errorf("got %+v, %v; want the user %s", c, err, user)
		}
	}
	rewrite(t, filepath.Join(us, "user"), "us")
	logsInAs("us")
	rewrite(t, filepath.Join(eu, "user"), "us")
	logsInAs("us")

	rewrite(t, filepath.Join(eu, "user"), "eu")
	_, err := LoadKcat(file)
	says(t, err, filepath.Join(eu, "user"), filepath.Join(us, "user"), "write the whole path")

	if err := os.Remove(filepath.Join(us, "user")); err != nil {
		t.Fatal(err)
	}
	logsInAs("eu")
}

func TestAFileRewrittenForAnotherClusterIsNotUsedOnTheFirst(t *testing.T) {
	file := write(t, plainLogin+"sasl.username=eu\nbootstrap.servers=eu:9092")
	c := must(LoadKcat(file))
	for _, step := range [][2]string{
		{"sasl.username=us\nbootstrap.servers=us:9092", "eu"},
		{"sasl.username=rotated\nbootstrap.servers=eu:9092,eu2:9092", "rotated"},
	} {
		rewrite(t, file, plainLogin+step[0])
		if got := loginMessage(t, c); !strings.Contains(got, "\x00"+step[1]+"\x00") {
			t.Errorf("with %q it logs in with %q", step[0], got)
		}
	}
}

func TestAFileThatLosesItsSecretDoesNotTakeTheEnvironments(t *testing.T) {
	t.Setenv("KAFKA_OPTS", "-Djava.security.auth.login.config="+
		write(t, `KafkaClient { PlainLoginModule required username="us" password="x"; };`))
	file := write(t, plainLogin+"sasl.username=eu")
	c := must(LoadKcat(file))
	rewrite(t, file, "security.protocol=sasl_plaintext\nsasl.mechanism=PLAIN\n")
	if got := loginMessage(t, c); !strings.Contains(got, "\x00eu\x00") {
		t.Errorf("it logs in with %q", got)
	}
}
