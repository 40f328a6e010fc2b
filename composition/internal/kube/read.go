package kube

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
)

// Get reads an object from storage. It returns nil if there is none.
func (c *Client) Get(ctx context.Context, kind Kind, namespace, name string) (*Object, error) {
	object, err := sendForObject(ctx, c.forKind(c.rest.Get(), kind, namespace).Name(name))
	if IsAbsent(err) {
		return nil, nil
	}
	return object, err
}

// Find is Get for a client that has permission to list, but perhaps not to get.
func (c *Client) Find(ctx context.Context, kind Kind, namespace, name string) (*Object, error) {
	var list struct {
		Items []map[string]any `json:"items"`
	}
	request := c.forKind(c.rest.Get(), kind, namespace).Param("fieldSelector", fields.OneTermEqualSelector("metadata.name", name).String())
	if err := send(ctx, request, &list); err != nil || len(list.Items) == 0 {
		return nil, err
	}
	object := NewObject(list.Items[0])
	object.SetGroupVersionKind(kind.GroupVersionKind)
	return object, nil
}

// GetWithFields is Get for a caller that needs to know who manages which field.
func (c *Client) GetWithFields(ctx context.Context, kind Kind, namespace, name string) (*Object, []metav1.ManagedFieldsEntry, error) {
	var full unstructured.Unstructured
	if err := send(ctx, c.forKind(c.rest.Get(), kind, namespace).Name(name), &full.Object); IsAbsent(err) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	entries := full.GetManagedFields()
	return NewObject(full.Object), entries, nil
}

// Visit calls visit, until it returns false, for the metadata of each object that
// matches a label selector. An empty namespace means all.
func (c *Client) Visit(ctx context.Context, kind Kind, namespace, selector string, visit func(*Object) bool) error {
	return c.visit(ctx, kind, namespace, selector, "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json", visit)
}

// ListObjects returns the full objects that match a label selector. An empty namespace
// means all.
func (c *Client) ListObjects(ctx context.Context, kind Kind, namespace, selector string) ([]*Object, error) {
	var objects []*Object
	err := c.visit(ctx, kind, namespace, selector, "application/json", func(object *Object) bool {
		objects = append(objects, object)
		return true
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

// VisitWithFields calls visit, until it fails, for each full object of a kind and its managedFields.
func (c *Client) VisitWithFields(ctx context.Context, kind Kind, visit func(*Object, []metav1.ManagedFieldsEntry) error) error {
	var failure error
	err := c.visitItems(ctx, kind, "", "", "application/json", func(item *unstructured.Unstructured) bool {
		entries := item.GetManagedFields()
		failure = visit(NewObject(item.Object), entries)
		return failure == nil
	})
	return errors.Join(err, failure)
}

func (c *Client) visit(ctx context.Context, kind Kind, namespace, selector, accept string, visit func(*Object) bool) error {
	return c.visitItems(ctx, kind, namespace, selector, accept, func(item *unstructured.Unstructured) bool { return visit(NewObject(item.Object)) })
}

func (c *Client) visitItems(ctx context.Context, kind Kind, namespace, selector, accept string, visit func(*unstructured.Unstructured) bool) error {
	for token := ""; ; {
		var page struct {
			Metadata metav1.ListMeta  `json:"metadata"`
			Items    []map[string]any `json:"items"`
		}
		request := c.forKind(c.rest.Get(), kind, namespace).SetHeader("Accept", accept).
			Param("labelSelector", selector).Param("limit", pageSize).Param("continue", token)
		if err := send(ctx, request, &page); err != nil {
			return err
		}
		for _, item := range page.Items {
			object := &unstructured.Unstructured{Object: item}
			object.SetGroupVersionKind(kind.GroupVersionKind)
			if !visit(object) {
				return nil
			}
		}
		token = page.Metadata.Continue
		if token == "" {
			return nil
		}
	}
}
