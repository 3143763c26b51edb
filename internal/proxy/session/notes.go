package session

import (
	"container/list"
	"time"
)

const (
	// noteBudget bounds the memory of a notebook, in which an entry takes noteOverhead and its settings.
	noteBudget   = 8 << 20
	noteOverhead = 256
)

// note is what is remembered of a session that a replica no longer holds. It confers no ownership, so
// that it may be copied and sent twice.
type note struct {
	Key key `json:"key"`
	// Epoch counts the session's changes of owner.
	Epoch    int       `json:"epoch"`
	Ended    bool      `json:"ended,omitempty"`
	Used     time.Time `json:"used,omitzero"`
	Settings settings  `json:"settings,omitzero"`
}

// supersedes reports whether n is later than old, which may be nil. An end is final.
func (n *note) supersedes(old *note) bool {
	return old == nil || !old.Ended && (n.Ended || n.Epoch > old.Epoch)
}

// notebook keeps the latest note of each session, and forgets the oldest ones when it is full.
type notebook struct {
	byKey map[key]*list.Element
	order list.List
	size  int
	// written counts the notes put in, so that a reader can tell where it left off.
	written int
}

type entry struct {
	note   note
	serial int
}

func (b *notebook) get(k key) *note {
	if element := b.byKey[k]; element != nil {
		return &element.Value.(*entry).note
	}
	return nil
}

func (b *notebook) put(n note) {
	if !n.supersedes(b.get(n.Key)) {
		return
	}
	b.remove(n.Key)
	b.written++
	b.byKey[n.Key] = b.order.PushBack(&entry{n, b.written})
	for b.size += noteOverhead + n.Settings.size(); b.size > noteBudget; {
		b.remove(b.order.Front().Value.(*entry).note.Key)
	}
}

func (b *notebook) remove(k key) {
	if element := b.byKey[k]; element != nil {
		b.size -= noteOverhead + b.order.Remove(element).(*entry).note.Settings.size()
		delete(b.byKey, k)
	}
}

// since returns the notes that were put in after written had the value serial.
func (b *notebook) since(serial int) []note {
	var notes []note
	for element := b.order.Front(); element != nil; element = element.Next() {
		if e := element.Value.(*entry); e.serial > serial {
			notes = append(notes, e.note)
		}
	}
	return notes
}
