//go:build dist

package dist

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/bcrypt"

	"github.com/headway/headway/internal/testkit/kafkatest"
)

const chart = checkout + "/deploy/helm/headway"

// manifest has the fields that the tests read, of every kind that the chart makes.
type manifest struct {
	Kind string
	Data map[string]string
	Spec struct {
		Replicas int
		Strategy struct {
			Type    string
			Rolling map[string]int `yaml:"rollingUpdate"`
		}
		MaxUnavailable int `yaml:"maxUnavailable"`
		Selector       selector
		Template       struct {
			Metadata struct{ Annotations map[string]string }
			Spec     struct {
				Spread []struct {
					Key       string   `yaml:"topologyKey"`
					Otherwise string   `yaml:"whenUnsatisfiable"`
					Selector  selector `yaml:"labelSelector"`
				} `yaml:"topologySpreadConstraints"`
				Containers []container
				Volumes    []struct {
					Name   string
					Secret struct {
						Name string `yaml:"secretName"`
					}
				}
			}
		}
	}
}

type selector struct {
	Labels map[string]string `yaml:"matchLabels"`
}

type container struct {
	Args []string
	Env  []struct {
		Name string
		From struct {
			Secret struct{ Name, Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Lifecycle struct {
		PreStop map[string]struct{ Seconds int } `yaml:"preStop"`
	}
	Ports []struct {
		Number int `yaml:"containerPort"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Startup   *probe `yaml:"startupProbe"`
	Liveness  *probe `yaml:"livenessProbe"`
	Readiness *probe `yaml:"readinessProbe"`
}

type probe struct {
	Get struct{ Path string } `yaml:"httpGet"`
	TCP struct{ Port string } `yaml:"tcpSocket"`
}

// release is the chart's manifests by kind.
type release map[string]manifest

func (r release) container() container { return r["Deployment"].Spec.Template.Spec.Containers[0] }

func helmArgs(t *testing.T, values string, args ...string) []string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "values.yaml")
	writeFile(t, file, values)
	return append(args, chart, "--values", file, "--set", "image.repository=headway,image.tag="+version)
}

func render(t *testing.T, values string, flags ...string) release {
	t.Helper()
	run(t, ".", "helm", helmArgs(t, values, "lint", "--strict")...)
	text := run(t, ".", "helm", append(helmArgs(t, values, "template", "lag"), flags...)...)
	decoder, r := yaml.NewDecoder(strings.NewReader(text)), release{}
	for {
		var m manifest
		if err := decoder.Decode(&m); errors.Is(err, io.EOF) {
			return r
		} else if err != nil {
			t.Fatal(err)
		}
		r[m.Kind] = m
	}
}

// serve runs the pod's command on the pod's files, in a directory that stands for
// its root, and returns its address. secrets holds the files of each Secret.
func (r release) serve(t *testing.T, secrets map[string]map[string]string) (address string) {
	t.Helper()
	root, c := t.TempDir(), r.container()
	rooted := strings.NewReplacer("/etc/", root+"/etc/", "/var/lib/", root+"/var/lib/").Replace
	volumes := map[string]map[string]string{}
	for _, volume := range r["Deployment"].Spec.Template.Spec.Volumes {
		volumes[volume.Name] = secrets[volume.Secret.Name]
	}
	volumes["config"] = r["ConfigMap"].Data
	if encoded, found := r["Secret"].Data["headway.yaml"]; found {
		volumes["config"] = map[string]string{"headway.yaml": decoded(t, encoded)}
	}
	for _, mount := range c.Mounts {
		if err := os.MkdirAll(filepath.Join(root, mount.Path), 0o700); err != nil {
			t.Fatal(err)
		}
		for name, text := range volumes[mount.Name] {
			writeFile(t, filepath.Join(root, mount.Path, name), rooted(text))
		}
	}
	if want := fmt.Sprintf("listen: :%d\n", c.Ports[0].Number); !strings.Contains(volumes["config"]["headway.yaml"], want) {
		t.Errorf("the config lacks %q: %v", want, volumes["config"])
	}
	var args []string
	for _, arg := range c.Args {
		args = append(args, rooted(arg))
	}
	env := []string{"HEADWAY_LISTEN=127.0.0.1:0"}
	for _, variable := range c.Env {
		env = append(env, variable.Name+"="+secrets[variable.From.Secret.Name][variable.From.Secret.Key])
	}
	return await(t, start(t, env, binary, args...), `url=http://([^/]+)/`)
}

func TestChartServesItsProbesBehindAPrefix(t *testing.T) {
	t.Parallel()
	r := render(t, `
serviceMonitor: {enabled: true}
config:
  external-url: https://ops.example.com/headway
  clusters: [{name: eu, bootstrap-server: "`+kafkatest.Fake(t).Bootstrap()+`"}]
  groups: [{match: "billing-*", objective: 30s}]
`)
	if _, found := r["ServiceMonitor"]; !found {
		t.Error("there is no ServiceMonitor")
	}
	url := "http://" + r.serve(t, nil)
	awaitPage(t, url+r.container().Liveness.Get.Path, http.StatusOK, "ok\n")
	awaitPage(t, url+r.container().Readiness.Get.Path, http.StatusOK, "ok\n")
	awaitPage(t, url+"/metrics", http.StatusOK, `cluster="eu"`)
	awaitPage(t, url+"/metrics", http.StatusOK, "headway_store_healthy 1")
}

func TestChartProbesOnlyThePortBehindAPassword(t *testing.T) {
	t.Parallel()
	r := render(t, `
secretMounts: [{name: web}]
config: {bootstrap-server: "`+kafkatest.Fake(t).Bootstrap()+`", webConfig: /etc/secrets/web/web.yaml}
`)
	if c := r.container(); c.Liveness != nil || c.Readiness != nil || c.Startup == nil || c.Startup.TCP.Port != "http" {
		t.Errorf("the kubelet has no password, but the probes are %+v, %+v and %+v", c.Startup, c.Liveness, c.Readiness)
	}
	hash, err := bcrypt.GenerateFromPassword([]byte("sesame"), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	address := r.serve(t, map[string]map[string]string{"web": {"web.yaml": fmt.Sprintf("basic_auth_users: {ops: %q}", hash)}})
	awaitPage(t, "http://"+address+"/healthz", http.StatusUnauthorized, "")
	awaitPage(t, "http://ops:sesame@"+address+"/readyz", http.StatusOK, "ok\n")
}

func TestChartRestartsThePodWhenTheConfigChanges(t *testing.T) {
	t.Parallel()
	checksum := func(password string) string {
		return render(t,
			`config: {client: {sasl.password: "`+password+`"}}`)["Deployment"].Spec.Template.Metadata.Annotations["checksum/config"]
	}
	if first, second := checksum("${env:OLD}"), checksum("${env:NEW}"); first == second {
		t.Errorf("both have the checksum %q", first)
	}
}

func decoded(t *testing.T, encoded string) string {
	t.Helper()
	text, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestChartKeepsWhatMayBeATokenInASecret(t *testing.T) {
	t.Parallel()
	for values, key := range map[string]string{
		`config: {webhook: "https://hooks.example.com/services/sesame"}`:                "headway.yaml",
		`config: {Alertmanager: ["http://sesame@alerts.example.com"]}`:                  "headway.yaml",
		`config: {clusters: [{rabbitmq: "ops:sesame@rabbit"}]}`:                         "headway.yaml",
		`config: {clusters: [{client: {sasl.oauthbearer.extensions: "token=sesame"}}]}`: "headway.yaml",
		`env: [{name: HEADWAY_WEBHOOK, value: "https://hooks.example.com/sesame"}]`:     "HEADWAY_WEBHOOK",
		`env: [{name: PW, value: sesame}, {name: BOTH, value: "ops:$(PW)"}]`:            "PW",
	} {
		text := run(t, ".", "helm", helmArgs(t, values, "template", "lag")...)
		if strings.Contains(text, "sesame") || !strings.Contains(decoded(t, render(t, values)["Secret"].Data[key]), "sesame") {
			t.Errorf("%s gives:\n%s", values, text)
		}
	}
	r := render(t, `config: {webhook: "http://127.0.0.1:1/sesame", bootstrap-server: "`+kafkatest.Fake(t).Bootstrap()+`"}`)
	if name := r["Deployment"].Spec.Template.Spec.Volumes[0].Secret.Name; name != "lag-headway-chart-config" {
		t.Errorf("the config is mounted from the Secret %q", name)
	}
	awaitPage(t, "http://"+r.serve(t, nil)+"/readyz", http.StatusOK, "ok\n")
}

func TestChartRefusesValuesThatWouldLeakOrNotWork(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		`config: {clusters: [{client: {sasl: {password: sesame}}}]}`:            "config.clusters.client.sasl.password holds a secret",
		`config: {client: {sasl.jaas.config: 'M required password="sesame"'}}`:  "config.client.sasl.jaas.config holds a secret",
		`config: {client: {sasl.jaas.config: 'M oauth.access.token="sesame"'}}`: "config.client.sasl.jaas.config holds a secret",
		`config: {rabbitmq: "http://ops:sesame@rabbit:15672"}`:                  "config.rabbitmq holds a secret",
		`config: {listen: ":80"}`:                "set service.port",
		`replicaCount: 2`:                        "replicaCount",
		`replicas: 0`:                            "replicas",
		`replicas: 2`:                            "name that in postgres.existingSecret",
		`{replicas: 2, config: {store: memory}}`: "name that in postgres.existingSecret",

		`{replicas: 2, config: {store: "postgres://db/lag"}, env: [{name: HEADWAY_STORE, value: memory}]}`: "postgres.existingSecret",

		`{postgres: {existingSecret: db}, config: {store: memory}}`: "remove store from config",
		`config: {store: "postgres://ops:sesame@db/lag"}`:           "config.store holds a secret",
		`config: {store: "postgres://db/lag?password=sesame"}`:      "config.store holds a secret",
	} {
		out, err := exec.CommandContext(t.Context(), "helm", helmArgs(t, values, "template", "lag")...).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) || strings.Contains(string(out), "sesame") {
			t.Errorf("%s gives %v, want a refusal with %q and no secret:\n%s", values, err, want, out)
		}
	}
}
