package lazy

import (
	"encoding/json"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"
)

func TestPlainJSONLosesNothingInSilence(t *testing.T) {
	m := New(new(wrapperspb.StringValue).ProtoReflect().Type(), []byte("\n\x02hi"))
	if text, err := json.Marshal(m); string(text) != `"hi"` {
		t.Errorf("it is written as %s: %v", text, err)
	}
	if err := json.Unmarshal([]byte(`{"value": "hi"}`), m); err == nil || !strings.Contains(err.Error(), "protojson") {
		t.Errorf("reading gave %v", err)
	}
}
