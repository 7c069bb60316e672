// Stands in for `pulumi package gen-sdk ./schema.json --out . --language LANGUAGE`.
//
// The CLI leaves that work to a language host, which calls these same generators.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	"github.com/pulumi/pulumi/pkg/v3/codegen/python"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

func main() {
	language := os.Args[len(os.Args)-1]
	files, err := generate(language)
	if err != nil {
		log.Fatal(err)
	}
	for name, content := range files {
		path := filepath.Join(language, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			log.Fatal(err)
		}
		if err := os.WriteFile(path, content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

func generate(language string) (map[string][]byte, error) {
	text, err := os.ReadFile("schema.json")
	if err != nil {
		return nil, err
	}
	var spec schema.PackageSpec
	if err := json.Unmarshal(text, &spec); err != nil {
		return nil, err
	}
	pkg, diagnostics, err := schema.BindSpec(spec, schema.NewNullLoader(), schema.ValidationOptions{})
	if err != nil {
		return nil, err
	}
	if diagnostics.HasErrors() {
		return nil, diagnostics
	}
	switch language {
	case "python":
		return python.GeneratePackage("gensdk", pkg, nil, nil)
	case "nodejs":
		return nodejs.GeneratePackage("gensdk", pkg, nil, nil, false, nil)
	}
	return nil, fmt.Errorf("no generator for %q", language)
}
