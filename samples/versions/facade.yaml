apiVersion: facade.compositions.google.com/v1
kind: Blog
metadata:
  name: news
spec:
  size: 2 # one for each zone
  host: news.example.com
