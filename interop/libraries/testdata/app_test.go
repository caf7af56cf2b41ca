package app

import (
	"bytes"
	"encoding/json"
	"net/http"
	"reflect"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v82"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rpcgen/rpcgen/runtime/wire"
)

func parse[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func roundTrip[T any](t *testing.T, codec wire.Codec[T], v T) T {
	t.Helper()
	data, err := codec.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	got, err := codec.Unmarshal(data)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

// comesBack sends what parsing gives, as a client of the library's API would.
// A time does not keep its zone's name, so the two sides are compared as JSON.
func comesBack[T any](t *testing.T, codec wire.Codec[T], text string) T {
	t.Helper()
	got := roundTrip(t, codec, parse[T](t, text))
	gotJSON, err := json.Marshal(&got)
	if err != nil {
		t.Fatal(err)
	}
	if want, err := json.Marshal(new(parse[T](t, text))); err != nil || !bytes.Equal(gotJSON, want) {
		t.Errorf("got  %s\nwant %s (error: %v)", gotJSON, want, err)
	}
	return got
}

const metadata = `{
	"name": "web", "namespace": "shop", "uid": "0d6f1c52-7c1e-4f0a-9d55-3b1f0c9e2a10", "resourceVersion": "48213",
	"creationTimestamp": "2026-03-04T05:06:07Z", "labels": {"app": "web"}, "annotations": {"note": ""},
	"ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-5d", "uid": "1", "controller": false}],
	"managedFields": [{"manager": "kubectl", "operation": "Apply", "time": "2026-03-04T05:06:08Z",
		"fieldsType": "FieldsV1", "fieldsV1": {"f:spec":{"f:replicas":{}}}}]}`

const podSpec = `{
	"containers": [{
		"name": "web", "image": "web:1.4", "args": ["-port", "8080"],
		"ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
		"env": [{"name": "LIMIT", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}}}],
		"resources": {"limits": {"cpu": "1500m", "memory": "2Gi"}, "requests": {"cpu": "0", "ephemeral-storage": "12e6"}},
		"livenessProbe": {"httpGet": {"path": "/health", "port": "http"}, "periodSeconds": 5},
		"readinessProbe": {"tcpSocket": {"port": 8080}},
		"securityContext": {"runAsUser": 0, "privileged": false, "capabilities": {"drop": ["ALL"]}}}],
	"volumes": [{"name": "cache", "emptyDir": {"sizeLimit": "500Mi"}}, {"name": "tmp", "emptyDir": {}}],
	"tolerations": [{"key": "spot", "operator": "Exists", "tolerationSeconds": 0}],
	"terminationGracePeriodSeconds": 30}`

func TestPod(t *testing.T) {
	pod := comesBack(t, PodCodec(), `{"apiVersion": "v1", "kind": "Pod", "metadata": `+metadata+`, "spec": `+podSpec+`,
		"status": {"phase": "Running", "podIP": "192.0.2.7", "startTime": "2026-03-04T05:06:09Z",
			"containerStatuses": [{"name": "web", "ready": true, "state": {"running": {"startedAt": "2026-03-04T05:06:12Z"}}}]}}`)
	if cpu := pod.Spec.Containers[0].Resources.Limits.Cpu(); cpu.MilliValue() != 1500 || cpu.Format != resource.DecimalSI {
		t.Errorf("got the limit %#v", cpu)
	}
}

func TestDeployment(t *testing.T) {
	deployment := comesBack(t, DeploymentCodec(), `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": `+metadata+`,
		"spec": {"replicas": 0, "selector": {"matchLabels": {"app": "web"}},
			"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": 0}},
			"template": {"metadata": {"labels": {"app": "web"}}, "spec": `+podSpec+`}},
		"status": {"observedGeneration": 3, "conditions": [{"type": "Available", "status": "True", "lastUpdateTime": "2026-03-04T05:07:00Z"}]}}`)
	if replicas := deployment.Spec.Replicas; replicas == nil || *replicas != 0 {
		t.Errorf("got %v for no replicas", replicas)
	}
}

func TestIssue(t *testing.T) {
	const text = `{
		"id": 9007199254740993, "number": 42, "state": "open", "locked": false, "title": "Crash on save", "body": "",
		"user": {"login": "reporter", "id": 7, "site_admin": false}, "assignees": [],
		"labels": [{"id": 1, "name": "bug", "color": "d73a4a"}], "created_at": "2026-03-04T05:06:07Z",
		"milestone": {"title": "v2", "due_on": "2026-06-01T00:00:00Z"}, "reactions": {"total_count": 3, "+1": 3},
		"repository": {"full_name": "example/shop", "topics": ["go"], "permissions": {"admin": false, "pull": true},
			"custom_properties": {"team": "payments", "tier": 1, "regions": ["eu", "us"], "audited": true, "owner": null, "more": {}}}}`
	if got, want := comesBack(t, IssueCodec(), text), parse[Issue](t, text); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestToken(t *testing.T) {
	want := Token{AccessToken: "access", TokenType: "Bearer", RefreshToken: "refresh", Expiry: time.Unix(1_800_000_000, 5).UTC(), ExpiresIn: 3600}
	if got := roundTrip(t, TokenCodec(), want); got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func TestCustomer(t *testing.T) {
	want := parse[Customer](t, `{
		"id": "cus_1", "object": "customer", "balance": -250, "created": 1772600767, "currency": "eur", "email": "buyer@example.com",
		"address": {"city": "Lyon", "country": "FR"}, "metadata": {"account": "17"}, "preferred_locales": [],
		"default_source": {"id": "card_1", "object": "card", "brand": "Visa", "last4": "4242", "exp_year": 2030, "customer": "cus_1"},
		"invoice_settings": {"default_payment_method": {"id": "pm_1", "type": "card", "card": {"brand": "visa", "last4": "4242"}}},
		"subscriptions": {"object": "list", "has_more": false, "data": [{"id": "sub_1", "status": "active", "latest_invoice": "in_1",
			"items": {"data": [{"id": "si_1", "quantity": 2, "price": {"id": "price_1", "unit_amount_decimal": "999.5", "product": "prod_1"}}]}}]}}`)
	want.LastResponse = &stripe.APIResponse{Header: http.Header{"Request-Id": {"req_1"}}, RawJSON: []byte("{}"), StatusCode: 200}
	got := roundTrip(t, CustomerCodec(), want)
	if !reflect.DeepEqual(got, want) || got.DefaultSource.Card.Last4 != "4242" {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}
