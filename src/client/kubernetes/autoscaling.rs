//! A count of replicas that an autoscaler sets is that controller's to change, and no drift.

use serde_json::Value;

use super::Cluster;
use super::pods::beside;
use crate::sdk::json::items_at;

impl Cluster {
    pub(crate) async fn is_autoscaled(&self, object: &Value) -> bool {
        let aims_at_it = |scaler: &Value| {
            let target = &scaler["spec"]["scaleTargetRef"];
            // An autoscaler leaves a workload at zero alone, unless another controller steers both.
            let is_active =
                object["spec"]["replicas"] != 0 || !items_at(scaler, "/metadata/ownerReferences").is_empty();
            target["kind"] == object["kind"] && target["name"] == object["metadata"]["name"] && is_active
        };
        let like = beside(object, "autoscaling/v1", "HorizontalPodAutoscaler");
        self.list_now(&like, "").await.iter().any(aims_at_it)
    }
}
