package packages

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing/fstest"
	"time"
)

// Files hold text by path.
type Files map[string]string

// FS returns the files as a file system.
func (f Files) FS() fs.FS {
	files := fstest.MapFS{}
	for path, text := range f {
		files[path] = &fstest.MapFile{Data: []byte(text)}
	}
	return files
}

// PublishNPM adds the package whose package.json is at the root of content.
func (r *Registry) PublishNPM(content fs.FS, published time.Time) error {
	var manifest map[string]any
	text, err := fs.ReadFile(content, "package.json")
	if err = errors.Join(err, json.Unmarshal(text, &manifest)); err != nil {
		return err
	}
	name, version := fmt.Sprint(manifest["name"]), fmt.Sprint(manifest["version"])
	tarball, err := pack("package/", content)
	r.add(NPMPath+name, release{version: version, published: published.UTC(), file: name + "-" + version + ".tgz", manifest: manifest}, tarball)
	return err
}

// Wheel is a Python package. Its name has no character that a file name would spell otherwise.
type Wheel struct {
	Name, Version string
	Requires      []string
	// Scripts are entry points, such as "name = module:function".
	Scripts []string
	Files   Files
}

// PublishWheel builds the wheel and adds it.
func (r *Registry) PublishWheel(wheel Wheel, published time.Time) error {
	stem := wheel.Name + "-" + wheel.Version
	files := Files{
		stem + ".dist-info/METADATA":         wheel.metadata(),
		stem + ".dist-info/WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		stem + ".dist-info/entry_points.txt": "[console_scripts]\n" + strings.Join(wheel.Scripts, "\n"),
		stem + ".dist-info/RECORD":           "",
	}
	maps.Copy(files, wheel.Files)
	files[stem+".dist-info/RECORD"] = strings.Join(slices.Sorted(maps.Keys(files)), ",,\n") + ",,\n"

	var archive bytes.Buffer
	zipped := zip.NewWriter(&archive)
	var err error
	for path, text := range files {
		file, createErr := zipped.Create(path)
		if err = errors.Join(err, createErr); createErr == nil {
			_, _ = file.Write([]byte(text)) // A buffer takes everything.
		}
	}
	err = errors.Join(err, zipped.Close())
	r.add(PyPIPath+wheel.Name, release{version: wheel.Version, published: published.UTC(), file: stem + "-py3-none-any.whl"}, archive.Bytes())
	return err
}

// PublishSource adds a release that has a source archive and no wheel.
func (r *Registry) PublishSource(name, version string, files Files, published time.Time) error {
	stem := name + "-" + version
	archive, err := pack(stem+"/", files.FS())
	r.add(PyPIPath+name, release{version: version, published: published.UTC(), file: stem + ".tar.gz"}, archive)
	return err
}

func (w Wheel) metadata() string {
	text := "Metadata-Version: 2.1\nName: " + w.Name + "\nVersion: " + w.Version + "\n"
	if len(w.Requires) > 0 {
		text += "Requires-Dist: " + strings.Join(w.Requires, "\nRequires-Dist: ") + "\n"
	}
	return text
}

func pack(prefix string, content fs.FS) ([]byte, error) {
	var archive bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&archive, gzip.BestSpeed) // The level is valid.
	files := tar.NewWriter(zipped)
	err := fs.WalkDir(content, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case path == "node_modules":
			return fs.SkipDir
		case entry.IsDir():
			return nil
		}
		data, err := fs.ReadFile(content, path)
		if err = errors.Join(err, files.WriteHeader(&tar.Header{Name: prefix + path, Mode: 0o644, Size: int64(len(data))})); err == nil {
			_, err = files.Write(data)
		}
		return err
	})
	err = errors.Join(err, files.Close(), zipped.Close())
	return archive.Bytes(), err
}
