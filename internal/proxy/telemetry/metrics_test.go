package telemetry

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
)

const (
	callEcho  = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo"}}`
	listTools = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	success   = `{"jsonrpc":"2.0","id":1,"result":{"content":[]}}`
)

type fixture struct {
	*Recorder
	t        testing.TB
	registry *prometheus.Registry
}

func newFixture(t testing.TB, opts Options) fixture {
	opts.Limits, opts.Logger = mcp.Limits{MaxBytes: 4096, MaxNesting: 100}, slog.New(slog.NewTextHandler(t.Output(), nil))
	f := fixture{t: t, registry: prometheus.NewRegistry()}
	f.Recorder = New(opts, f.registry)
	f.KnowTools([]string{"echo"})
	return f
}

func (f fixture) request(body string, headers ...string) *http.Request {
	f.t.Helper()
	payload, err := mcp.NewPayload([]byte(body), mcp.DefaultMaxNesting)
	if err != nil {
		f.t.Fatal(err)
	}
	r := httptest.NewRequest(http.MethodPost, "/mcp", nil)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return mcp.WithPayload(r, payload)
}

func (f fixture) serve(r *http.Request, server http.HandlerFunc) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	f.Handler(server).ServeHTTP(w, r)
	return w
}

// reply writes body in pieces of the given size, as an event stream unless it begins as JSON.
func reply(status int, body string, size int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if strings.Contains(body, "data:") && body[0] != '{' {
			mcp.SetEventHeaders(w.Header())
		}
		w.WriteHeader(status)
		for piece := range slices.Chunk([]byte(body), size) {
			_, _ = w.Write(piece)
		}
	}
}

func answer(body string) http.HandlerFunc { return reply(http.StatusOK, body, 1<<14) }

// want compares the counter and the histogram's count, by "method tool outcome".
func (f fixture) want(want map[string]int) {
	f.t.Helper()
	families, err := f.registry.Gather()
	if err != nil || len(families) != 2 {
		f.t.Fatalf("gathered %d metrics: %v", len(families), err)
	}
	for _, family := range families {
		got := map[string]int{}
		for _, m := range family.GetMetric() {
			l := m.GetLabel()
			got[l[0].GetValue()+" "+l[2].GetValue()+" "+l[1].GetValue()] = int(m.GetCounter().GetValue()) + int(m.GetHistogram().GetSampleCount())
		}
		if diff := cmp.Diff(want, got); diff != "" {
			f.t.Errorf("%s:\n%s", family.GetName(), diff)
		}
	}
}

func rpcError(code int) string { return string(mcp.NewError(mcp.Value("1"), code, "no")) }

func TestOutcomesAreFoundHoweverTheReplyIsCut(t *testing.T) {
	long := strings.Repeat(`text \"isError\":true} \\`, 5000)
	for name, c := range map[string]struct {
		status int
		body   string
		want   outcome
	}{
		"result":                    {200, success, outcomeOK},
		"isError after a long text": {200, `{"result":{"content":[{"text":"` + long + `"}],"isError" : true},"jsonrpc":"2.0","id":1}`, outcomeToolError},
		"isError inside the data":   {200, `{"jsonrpc":"2.0","id":1,"result":{"structuredContent":{"isError":true},"x":"` + long + `"}}`, outcomeOK},
		"event after progress":      {200, ": hi {\nid: {\"\ndata:\n\ndata: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\"}\n\ndata: " + success + "\n\n", outcomeOK},
		"event of several lines":    {200, "event: message\rdata: {\"jsonrpc\":\"2.0\",\"id\":1,\r\ndata:\"result\":{\"isError\":true}}\r\r", outcomeToolError},
		"server's own request":      {200, "data: {\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n\n", outcomeUnanswered},
		"invalid parameters":        {200, rpcError(mcp.CodeInvalidParams), outcomeError},
		"unknown method":            {404, rpcError(mcp.CodeMethodNotFound), outcomeError},
		"internal error":            {200, rpcError(mcp.CodeInternal), outcomeFailed},
		"bad gateway":               {502, "<html>{</html>", outcomeFailed},
		"denied":                    {403, rpcError(mcp.CodeForbidden), outcomeRefused},
		"rate limit":                {429, rpcError(mcp.CodeUnavailable), outcomeRefused},
		"session not found":         {404, "session not found", outcomeRefused},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, Options{})
			sizes := []int{1, 7, 301, 1 << 20}
			for _, size := range sizes {
				if w := f.serve(f.request(callEcho), reply(c.status, c.body, size)); w.Code != c.status || w.Body.String() != c.body {
					t.Errorf("the reply was changed to %d %.200s", w.Code, w.Body)
				}
			}
			f.want(map[string]int{"tools/call echo " + string(c.want): len(sizes)})
		})
	}
}

func TestEachCallOfABatchHasItsOwnOutcome(t *testing.T) {
	const batch = `[` + callEcho + `,{"jsonrpc":"2.0","id":"b","method":"ping"},{"jsonrpc":"2.0","method":"notifications/initialized"},{"jsonrpc":"2.0","id":9,"result":{}}]`
	f := newFixture(t, Options{})
	f.serve(f.request(batch), answer(`[{"jsonrpc":"2.0","id":"b","result":{}}, {"jsonrpc":"2.0","id":1,"result":{"isError":true}}]`))
	f.serve(f.request(batch), reply(400, string(mcp.NewError(nil, mcp.CodeInvalidRequest, "no batches")), 9))
	f.want(map[string]int{
		"tools/call echo tool_error": 1, "ping  ok": 1, "notifications/initialized  ok": 1,
		"tools/call echo error": 1, "ping  error": 1, "notifications/initialized  error": 1,
	})
}

func TestAClientThatLeavesIsNoFailureAndACutReplyIs(t *testing.T) {
	f := newFixture(t, Options{})
	r := f.request(callEcho)
	ctx, cancel := context.WithCancel(r.Context())
	cancel()
	f.serve(r.WithContext(ctx), reply(502, rpcError(mcp.CodeInternal), 100))
	func() {
		defer func() {
			if recover() == nil {
				t.Error("the abort did not reach the HTTP server")
			}
		}()
		f.serve(r, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, success[:20])
			panic(http.ErrAbortHandler)
		})
	}()
	f.want(map[string]int{"tools/call echo unanswered": 1, "tools/call echo failed": 1})
}

func TestDurationEndsAtTheResponseAndNotWithTheStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Options{})
		f.serve(f.request(callEcho), func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(3 * time.Second)
			answer("data: "+success+"\n\n")(w, r)
			time.Sleep(time.Hour)
		})
		families, _ := f.registry.Gather()
		if got := families[0].GetMetric()[0].GetHistogram().GetSampleSum(); got != 3 {
			t.Errorf("the call took %v s", got)
		}
	})
}

func callOf(tool string) string { return strings.Replace(callEcho, "echo", tool, 1) }

func listOf(tools ...string) http.HandlerFunc {
	for i, tool := range tools {
		tools[i] = fmt.Sprintf(`{"inputSchema":{"properties":{"name":{"name":"inner"}}},"description":%q,"name":%q}`, strings.Repeat("long ", 99), tool)
	}
	return answer(`data: {"jsonrpc":"2.0","id":1,"result":{"tools":[` + strings.Join(tools, ",") + "]}}\n\n")
}

func TestInventedNamesAddNoLabelEvenIfTheServerAnswersThem(t *testing.T) {
	f := newFixture(t, Options{})
	const invented = 2 * maxCheckedTools
	for i := range invented {
		f.serve(f.request(callOf(fmt.Sprint("tool", i))), answer(success))
		f.serve(f.request(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"m%d"}`, i)), answer(success))
	}
	f.serve(f.request(listTools), listOf("late"))
	for _, tool := range []string{"echo", "late", "inner"} {
		f.serve(f.request(callOf(tool)), answer(success))
	}
	f.want(map[string]int{
		"tools/call _OTHER ok": invented + 1, "_OTHER  ok": invented, "tools/list  ok": 1, "tools/call echo ok": 1, "tools/call late ok": 1,
	})
}

func TestToolsListedForClientsDoNotCrowdOutThoseOfTheCheck(t *testing.T) {
	f := newFixture(t, Options{})
	var tools []string
	for i := range maxCheckedTools {
		tools = append(tools, fmt.Sprint("own", i))
	}
	f.serve(f.request(listTools), listOf(tools...))
	f.KnowTools([]string{"real"})
	for _, tool := range []string{"own0", fmt.Sprint("own", maxListedTools), "real"} {
		f.serve(f.request(callOf(tool)), answer(success))
	}
	f.want(map[string]int{"tools/list  ok": 1, "tools/call own0 ok": 1, "tools/call _OTHER ok": 1, "tools/call real ok": 1})
}

type discard http.Header

func (d discard) Header() http.Header       { return http.Header(d) }
func (discard) WriteHeader(int)             {}
func (discard) Write(p []byte) (int, error) { return len(p), nil }

func BenchmarkCall(b *testing.B) {
	for _, size := range []int{64, 1 << 20} {
		b.Run(fmt.Sprint(size, "B"), func(b *testing.B) {
			f := newFixture(b, Options{})
			body := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"%s"}]}}`, bytes.Repeat([]byte("x"), size))
			h := f.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) }))
			r, w := f.request(callEcho), discard{"Content-Type": {mcp.MediaJSON}}
			b.ReportAllocs()
			for b.Loop() {
				h.ServeHTTP(w, r)
			}
		})
	}
}
