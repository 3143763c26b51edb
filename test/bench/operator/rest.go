package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outrigger-mcp/outrigger/test/bench/measure"
)

const (
	unrelatedSecrets = 4000
	secretBytes      = 50 << 10
	restTime         = 15 * time.Second
)

// atRest measures an operator whose servers need nothing of it, while other things happen.
func (c *cluster) atRest(ctx context.Context) error {
	if _, err := c.createServers(ctx, fewServers); err != nil {
		return err
	}
	rows := []string{"\tMiB\tpeak MiB\twrites\t"}
	for _, step := range []struct {
		name string
		do   func() error
	}{
		{fmt.Sprint("after ", restTime), func() error { time.Sleep(restTime); return nil }},
		{fmt.Sprintf("after %d unrelated Secrets of %d KiB", unrelatedSecrets, secretBytes>>10), func() error { return c.createSecrets(ctx) }},
		{"after a restart among them", func() error { c.operator.Stop(); return c.startOperator() }},
	} {
		earlier, err := c.writes()
		if err := errors.Join(err, step.do(), c.settle()); err != nil {
			return err
		}
		writes, writesErr := c.writesSince(earlier)
		memory, err := c.operator.Memory()
		if err := errors.Join(err, writesErr); err != nil {
			return err
		}
		rows = append(rows, fmt.Sprintf("%s\t%.1f\t%.1f\t%s", step.name, memory.Now, memory.Peak, describeWrites(writes, 1)))
	}
	measure.Table(fmt.Sprintf("At rest with %d servers", fewServers), rows)
	return nil
}

func (c *cluster) createSecrets(ctx context.Context) error {
	return inParallel(unrelatedSecrets, func(i int) error {
		return c.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprint("unrelated-", i)},
			Data:       map[string][]byte{"data": make([]byte, secretBytes)},
		})
	})
}
