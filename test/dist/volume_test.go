//go:build dist

package dist

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

// kubernetes answers as much of the API as Helm needs to render the chart, and returns a kubeconfig for it.
func kubernetes(t *testing.T, classes string, claimed bool) string {
	t.Helper()
	resources := func(version string, kinds ...string) string {
		for i, kind := range kinds {
			plural := strings.Replace(strings.ToLower(kind)+"s", "sss", "sses", 1)
			kinds[i] = fmt.Sprintf(`{"name": %q, "kind": %q, "namespaced": %v, "verbs": ["get", "list"]}`,
				plural, kind, kind != "StorageClass")
		}
		return fmt.Sprintf(`{"kind": "APIResourceList", "groupVersion": %q, "resources": [%s]}`, version, strings.Join(kinds, ","))
	}
	answers := map[string]string{
		"/version": `{"major": "1", "minor": "33", "gitVersion": "v1.33.0"}`,
		"/api":     `{"kind": "APIVersions", "versions": ["v1"]}`,
		"/apis": `{"kind": "APIGroupList", "groups": [{"name": "apps", "versions": [{"groupVersion": "apps/v1", "version": "v1"}]},
			{"name": "storage.k8s.io", "versions": [{"groupVersion": "storage.k8s.io/v1", "version": "v1"}]}]}`,
		"/api/v1":                 resources("v1", "ConfigMap", "Service", "PersistentVolumeClaim"),
		"/apis/apps/v1":           resources("apps/v1", "Deployment"),
		"/apis/storage.k8s.io/v1": resources("storage.k8s.io/v1", "StorageClass"),
		"/apis/storage.k8s.io/v1/storageclasses": `{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClassList",
			"items": [` + classes + `]}`,
	}
	if claimed {
		answers["/api/v1/namespaces/default/persistentvolumeclaims/lag-headway"] = `{"apiVersion": "v1", "kind": "PersistentVolumeClaim",
			"metadata": {"labels": {"app.kubernetes.io/managed-by": "Helm"},
			"annotations": {"meta.helm.sh/release-name": "lag", "meta.helm.sh/release-namespace": "default"}}}`
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if answers[r.URL.Path] == "" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, answers[r.URL.Path])
	}))
	t.Cleanup(server.Close)
	file := filepath.Join(t.TempDir(), "kubeconfig")
	writeFile(t, file, `{apiVersion: v1, kind: Config, current-context: mock, contexts: [{name: mock, context: {cluster: mock}}],
  clusters: [{name: mock, cluster: {server: "`+server.URL+`"}}]}`)
	return file
}

func TestChartClaimsAVolumeUnlessThatWouldHang(t *testing.T) {
	t.Parallel()
	const (
		plain   = `{"metadata": {"name": "gp2"}}`
		usual   = `{"metadata": {"name": "gp3", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}}`
		ours    = `claimName: "lag-headway"`
		passing = "emptyDir: {}"
	)
	for _, c := range []struct {
		values, classes string
		claimed         bool
		want            string
	}{
		{"{}", plain + "," + usual, false, ours},
		{"{}", plain, false, passing},
		{"{}", "", false, passing},
		{"{}", "", true, ours},
		{"persistence: null", usual, false, ours},
		{"persistence: {enabled: true}", "", false, ours},
		{"persistence: {enabled: false}", usual, false, passing},
		{"persistence: {storageClass: gp2}", plain, false, ours},
		{"persistence: {existingClaim: mine}", "", false, `claimName: "mine"`},
	} {
		text := run(t, ".", "helm", helmArgs(t, c.values, "template", "lag", "--dry-run=server", "--disable-openapi-validation",
			"--namespace", "default", "--kubeconfig", kubernetes(t, c.classes, c.claimed))...)
		if !strings.Contains(text, c.want) || strings.Contains(text, "kind: PersistentVolumeClaim") != (c.want == ours) {
			t.Errorf("%+v gives:\n%s", c, text)
		}
	}
	for values, kept := range map[string]bool{
		"postgres: {existingSecret: db}": true, "{postgres: {existingSecret: db}, persistence: {enabled: false}}": false,
	} {
		text := run(t, ".", "helm", helmArgs(t, values, "template", "lag", "--dry-run=server", "--disable-openapi-validation",
			"--namespace", "default", "--kubeconfig", kubernetes(t, usual, true))...)
		if strings.Contains(text, ours) || strings.Contains(text, "kind: PersistentVolumeClaim") != kept {
			t.Errorf("with a claim from before PostgreSQL, %s gives:\n%s", values, text)
		}
	}
	if _, claims := render(t, "{}")["PersistentVolumeClaim"]; !claims {
		t.Error("with no cluster to ask there is no claim")
	}
}
