package mcp

import (
	"slices"
	"strings"
	"testing"
)

// FuzzOutline checks that an outline never names another ID than the whole message has.
func FuzzOutline(f *testing.F) {
	const outlineBytes = 4096
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"result":{"id":2,"text":"\\\"}"}}`,
		`{"result":"` + strings.Repeat(`\"\\`, outlineBytes) + `","jsonrpc":"2.0","id":"x"}`,
		`{"jsonrpc":"2.0","method":"a","params":[[{"id":1}],"]"]}`,
		`{"result":{"a":"x\\\\","b":"\\\\\\\"\n}","c":"xxxxx\\\\\\\\"},"jsonrpc":"2.0","id":3}`,
		`}}"` + strings.Repeat("x", 2*outlineBytes),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		o := Outline{Depth: 1, MaxBytes: outlineBytes}
		for piece := range slices.Chunk(line, 7) {
			o.Add(piece)
		}
		if len(o.kept) > outlineBytes+1 {
			t.Fatalf("an outline of %d bytes", len(o.kept))
		}
		whole, batch, err := Parse(line, DefaultMaxNesting)
		if err != nil || batch || len(o.kept) >= outlineBytes || len(whole[0].Method) > outlineStringBytes/6-1 {
			return
		}
		id := whole[0].ID
		if !id.IsNumber() && !id.IsString() || len(id) >= outlineStringBytes {
			return
		}
		if m, ok := o.Message(); !ok || string(m.ID) != string(id) || m.IsRequest() != whole[0].IsRequest() {
			t.Errorf("the outline is %s", o.kept)
		}
	})
}
