kind: datasetDef
apiVersion: '1.0'
spec:
  location:
    type: embedded
  schemas:
    Order:
      properties: {customer: string!, status: string!, total: decimal(10,2)!}
  subscriptions:
    topic: {id: packing, webhook: '$env:PACKING_URL'}
    subscriptions:
      - schemas: [Order]
        filter: before.status != 'paid' && after.status == 'paid'
